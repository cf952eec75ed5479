#pragma once

// Included before every file of a workload. The compiler reports no pause instruction, and a spin
// loop that took no time would use up its patience at once.

extern "C" void arcline_model_pause() noexcept;

#define __builtin_ia32_pause arcline_model_pause
