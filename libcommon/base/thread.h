// Threads that leave every signal to the main one.
#pragma once

#include <pthread.h>

#include "libcommon/base/error.h"

bool thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument,
                  struct error *err);
