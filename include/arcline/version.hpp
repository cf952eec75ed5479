#pragma once

// The one version number, which CMake reads too. They are macros, so that `#if` can use them.
// NOLINTBEGIN(modernize-macro-to-enum)
#define ARCLINE_VERSION_MAJOR 0
#define ARCLINE_VERSION_MINOR 2
#define ARCLINE_VERSION_PATCH 0
// NOLINTEND(modernize-macro-to-enum)

/// Such as 10203 for 1.2.3.
#define ARCLINE_VERSION \
  ((ARCLINE_VERSION_MAJOR * 10000) + (ARCLINE_VERSION_MINOR * 100) + ARCLINE_VERSION_PATCH)
