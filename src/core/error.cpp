#include "core/error.h"

namespace tilework {

void fail_with_parts(Status status, std::initializer_list<TextPart> parts) {
  throw Error(status, join_parts(parts));
}

}  // namespace tilework
