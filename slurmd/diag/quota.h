/* Moved. */
#include "slurmd/quota.h"
