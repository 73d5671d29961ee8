/* Moved. */
#include "slurmd/binding/binding.h"
