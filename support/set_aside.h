#pragma once

// The launcher renames each LD_* variable by putting this in front of it.
#define ARCHREG_SET_ASIDE_PREFIX "_ARCHREG_SET_ASIDE_"
