/* `drover-slurmd --gpus METHOD SECONDS`: the GPU process. See link.h. */
#pragma once

int gpu_process_main(int argc, char **argv);
