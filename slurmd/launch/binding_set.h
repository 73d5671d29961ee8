/* Moved. */
#include "slurmd/binding/set.h"
