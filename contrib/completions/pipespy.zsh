#compdef @PROGRAMS@
# Completes any of pipespy's commands in zsh, from what its --help says.

_pipespy_php_pids() {
	local file name
	local -a found
	for file in /proc/<->/comm(N); do
		{ read -r name <$file } 2>/dev/null || continue
		case $name in
		php-(stackwalk|watch|probe|peek|eg-addr)) ;;
		*php*|apache2|httpd) found+=("${file:h:t}:$name") ;;
		esac
	done
	_describe 'PHP process' found
}

_pipespy() {
	local line short long value text action MATCH MBEGIN MEND
	local -a specs match mbegin mend
	local help=$(_call_program options $words[1] --help 2>/dev/null)
	for line in ${(f)help}; do
		[[ $line =~ '^ {2,6}((-.), )?(--[a-z][a-z-]*)(\[?=[^ ]+)?( +(.*))?$' ]] || continue
		short=$match[2] long=$match[3] value=$match[4]
		text="[${match[6]//(#m)[][\\:]/\\$MATCH}]"
		case $value in
		\=(FILE|PATH)) action=_files ;;
		\=(DIR|FOLDER)) action='_files -/' ;;
		\=PID) action=_pipespy_php_pids ;;
		\=*\|*) action="(${(M)${(@s:|:)value#=}:#[a-z]*})" ;;
		*) action=' ' ;;
		esac
		case $value in
		'') specs+=("$long$text" ${short:+"$short$text"}) ;;
		\[*) specs+=("$long=-$text::value: ") ;;
		*)
			action=":${${value#=}//:/\\:}:$action"
			specs+=("*$long=$text$action" ${short:+"*$short+$text$action"})
			;;
		esac
	done

	local dashes=$words[(i)--]
	if ((dashes < CURRENT)); then
		shift $dashes words
		((CURRENT -= dashes))
		_normal
	else
		_arguments -s : $specs '*:file:_files'
	fi
}

_pipespy "$@"
