/* A name under which infiniop programs include the interface. */
#include "../../infini_operators.h"
