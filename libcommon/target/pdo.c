#include "libcommon/target/pdo.h"

#include "libcommon/zend/value/members.h"
#include "libcommon/zend/value/variables.h"

enum pdo_call pdo_call_named(struct str function)
{
	if (str_equal(function, STR("PDO::query")) || str_equal(function, STR("PDO::exec")))
		return PDO_CALL_DIRECT;
	return str_equal(function, STR("PDOStatement::execute")) ? PDO_CALL_PREPARED
	                                                         : PDO_CALL_NONE;
}

struct pdo_query pdo_read_query(struct value_reader *reader, const struct vm_frame *frame,
                                enum pdo_call call)
{
	const struct interpreter *php = reader->php;
	struct pdo_query query = {0};
	struct php_zval argument, sql;
	const bool has_argument = frame_find_argument(php, frame, 0, &argument);
	if (call == PDO_CALL_DIRECT) {
		if (has_argument)
			query.sql = value_read(reader, &argument);
		return query;
	}

	const remote_addr statement = frame_object(php, frame);
	if (!statement)
		return query;
	if (object_find_property(php, statement, STR("queryString"), &sql))
		query.sql = value_read(reader, &sql);
	// An array given to execute() takes the place of all that was bound.
	const remote_addr table =
		has_argument && argument.type == PHP_TYPE_ARRAY
			? argument.value
			: space_read_pointer(php->space,
	                                     statement - php->layout->pdo_parameters_before);
	if (table)
		query.parameters = value_read_table(reader, table);
	return query;
}
