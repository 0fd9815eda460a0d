// Makes paths and names fit a narrow column, by losing what says least.
#pragma once

#include "libcommon/screen/draw.h"

// App\Model\Order::$all becomes Order::$all. What is in quotes stays.
void fit_drop_namespaces(struct buffer *text);

// Text that does not fit loses its middle, since a path's ends say most.
void fit_draw(struct rect *line, enum ink ink, struct str text);

// The same, in at most `width` columns of the line.
void fit_draw_within(struct rect *line, int width, enum ink ink, struct str text);
