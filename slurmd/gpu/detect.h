/* Finders for gpu_finder. Each asks a GPU process, and waits for it. */
#pragma once

#include "slurmd/conf/gpu_cards.h"

struct gpu_cards gpu_detect_within(enum gpu_method method, unsigned seconds);
/* This one changes nothing. */
struct gpu_cards gpu_detect(enum gpu_method method, const char *node);
/* If the library fails and finds none, the cards are those that were last found since the boot. */
struct gpu_cards gpu_detect_or_recall(enum gpu_method method, const char *node);
