/* Tilework's C ABI under prefixed names. <infini_operators.h> adds the infiniop aliases. */
#ifndef TILEWORK_H
#define TILEWORK_H

#include "tilework/base/decoder.h"
#include "tilework/base/elementwise.h"
#include "tilework/base/images.h"
#include "tilework/base/products.h"
#include "tilework/block_matmul.h"
#include "tilework/bounding_box_encode.h"
#include "tilework/clip.h"
#include "tilework/conv2d.h"
#include "tilework/coordinates.h"
#include "tilework/core.h"
#include "tilework/data_format_dim_map.h"
#include "tilework/detection.h"
#include "tilework/device.h"
#include "tilework/epilogue.h"
#include "tilework/gather.h"
#include "tilework/graph.h"
#include "tilework/grouped_attention.h"
#include "tilework/matmul.h"
#include "tilework/ones_like.h"
#include "tilework/onnx.h"
#include "tilework/operators.h"
#include "tilework/reduce.h"
#include "tilework/where.h"

#endif
