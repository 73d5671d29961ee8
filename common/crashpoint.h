/* Named places at which the crash tests kill drover. They exist only in a test build. */
#pragma once

#ifdef DROVER_CRASH_POINTS
void crash_point(const char *name, const char *detail);
#else
#define crash_point(name, detail) ((void)0)
#endif
