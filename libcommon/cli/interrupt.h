// Ctrl-C on `php-stackwalk | rbt-analyze` means "stop sampling", not "throw the samples away".
//
// So while a pipe is being read, SIGINT gives its writer a short while to finish. If it does not,
// or at a second SIGINT, the program dies of the signal.
#pragma once

// Does nothing unless standard input is a pipe.
void interrupt_put_off(void);

// Call it once the input has ended.
void interrupt_restore(void);
