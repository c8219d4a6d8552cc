#pragma once

// For the files that Highway compiles once for each instruction set, before its own headers.
// The later kinds of AVX-512 add nothing that our kernels use, and SSE4 nothing over SSE2.
// Register blocks are arrays of vectors, which scalable vectors do not allow.
#define HWY_DISABLED_TARGETS                                                                       \
  (HWY_AVX10_2 | HWY_AVX3_SPR | HWY_AVX3_ZEN4 | HWY_AVX3_DL | HWY_SSE4 | HWY_SSSE3 | HWY_ALL_SVE | \
   HWY_RVV)
