// Whom the kernel kills when memory runs out: us, and not the PHP that shares our limit.
#pragma once

// Puts us first in the list. cli_init() calls it, and children inherit it.
void oom_score_volunteer(void);

// Goes back to the score that we inherited. For the child that becomes a user's command.
void oom_score_restore(void);
