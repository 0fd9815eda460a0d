// Reads one line of reli's json_lines dialect: see pipespy-text(5).
#pragma once

#include "formats/text/text_sample.h"

// Adds the line's frames to the sample. If it returns false, some may have been added: the line
// was something else or, if the input has failed, over a limit.
bool reli_json_read(struct str line, struct text_sample *current);
