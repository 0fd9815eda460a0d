// Which line of a Blade view each line of its compiled file comes from.
//
// Blade keeps no such record, and its compiler adds and drops lines. But it copies the view's PHP
// expressions as they are. So a compiled line gets the line of the expression that it holds, if
// both files have that expression equally often. Any other gets none.
#pragma once

#include "libcommon/target/templates/template.h"

// Sets `lines` and `last_line`.
void blade_match_lines(struct str view, struct str compiled, struct template *template);
