/* Moved. */
#include "slurmd/configless/configless.h"
