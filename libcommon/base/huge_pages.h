// For a short run that fills large tables: faulting them in 4 KiB at a time takes a quarter of it.
#pragma once

// Asks that the next few tens of MiB from malloc() be in huge pages. It is only advice: where the
// C library or the kernel cannot follow it, nothing changes.
void huge_pages_prefer(void);
