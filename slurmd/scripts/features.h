/* node_features/helpers: the site's programs that tell and change the node's features. */
#pragma once

/*
 * Sets the node's features, and calls `then`; at once if the site has no helpers. If a reading is
 * under way it starts over, and only the earlier `then` is called.
 */
void features_read(void (*then)(void));

enum feature_change {
    FEATURES_FAILED,
    FEATURES_ARE_SET,
    FEATURES_NEED_REBOOT,
};

/* `wanted` is a list with commas. While one change is under way, another is ignored. */
void features_set(const char *wanted,
                  void (*done)(const char *wanted, enum feature_change outcome));
