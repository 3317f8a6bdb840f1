/* Tilework's C ABI under prefixed names. <infini_operators.h> adds the infiniop aliases. */
#ifndef TILEWORK_H
#define TILEWORK_H

#include "tilework/conv2d.h"
#include "tilework/core.h"

#endif
