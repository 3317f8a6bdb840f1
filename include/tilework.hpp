// Tilework for C++20: sessions, states and operators. It is only headers, over the C interface.
#ifndef TILEWORK_HPP
#define TILEWORK_HPP

#include "tilework/cpp/operators.hpp"
#include "tilework/cpp/session.hpp"

#endif
