// Who owns the memory of a constant: the graph alone, the caller, or every session that has equal
// bytes. Borrowed and interned memory is never written to.
#pragma once

#include "graph/graph.h"

namespace tilework::graph {

// The caller keeps `data` alive and unchanged for as long as any graph or session refers to it.
Bytes borrow(const void* data);
bool is_borrowed(const Bytes& data);

// Returns the process's one copy of these bytes, which is `data` itself unless an equal block is
// alive. Blocks are compared in full, and the last owner of one frees it. Borrowed and small blocks
// are returned as they are.
Bytes intern(Bytes data, int64_t bytes);
bool is_interned(const Bytes& data);
void intern_constants(Graph& graph);

// What `make` gives for these bytes, such as their copy on a GPU. If they are interned, all
// sessions that ask with the same `key` share one result while it is alive.
using Derived = std::shared_ptr<const void>;
Derived derive(const Bytes& data, const std::string& key, const std::function<Derived()>& make);

// The memory that a value's storage takes, which is none if it is borrowed.
int64_t held_bytes(const Value& value);

// The same for all of a graph's values. Those that share their memory count once.
int64_t held_bytes(const Graph& graph);

// For a pass that has replaced the last reader of a value.
void drop_constant(Value& value, Budget& budget);

}  // namespace tilework::graph
