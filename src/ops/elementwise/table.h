// The elementwise operators, one row each. Their graph nodes and the kernels of both devices are
// made from this table.
//
// Inputs broadcast. f16 and bf16 compute in f32 and round once. Integers wrap.
#pragma once

#include "core/attributes.h"
#include "core/type_list.h"
#include "ops/elementwise/functions.h"

namespace tilework::elementwise {

struct Signature {
  std::string_view name;  // none for a step that only other operators emit
  size_t arity = 1;
  TypeSet types = kFloats;
  std::span<const AttributePort> coefficients;  // the attributes that give alpha and beta
  bool commutative = false;
  bool ignores_sign = false;  // signed integers give the same bits as unsigned ones
  bool f32_terms = false;     // the inputs after the first are f32, whatever its type
};

template <class Function>
struct Row : Signature {};

inline constexpr std::array kLine{AttributePort{"alpha", AttributeKind::kNumber, "0.2"},
                                  AttributePort{"beta", AttributeKind::kNumber, "0.5"}};
inline constexpr std::array kLeak{AttributePort{"alpha", AttributeKind::kNumber, "0.01"}};

inline constexpr std::tuple kTable{
    Row<functions::Add>{
        {.name = "Add", .arity = 2, .types = kNumbers, .commutative = true, .ignores_sign = true}},
    Row<functions::Subtract>{{.name = "Sub", .arity = 2, .types = kNumbers, .ignores_sign = true}},
    Row<functions::Multiply>{
        {.name = "Mul", .arity = 2, .types = kNumbers, .commutative = true, .ignores_sign = true}},
    Row<functions::Divide>{{.name = "Div", .arity = 2, .types = kNumbers}},
    Row<functions::Gelu>{{.name = "Gelu"}},
    Row<functions::GeluTanh>{{.name = "GeluTanh"}},
    Row<functions::HardSigmoid>{{.name = "HardSigmoid", .coefficients = kLine}},
    Row<functions::HardSwish>{{.name = "HardSwish"}},
    Row<functions::LeakyRelu>{{.name = "LeakyRelu", .coefficients = kLeak}},
    Row<functions::Sigmoid>{{.name = "Sigmoid"}},
    Row<functions::Silu>{{.name = "Silu"}},
    Row<functions::Tanh>{{.name = "Tanh"}},
    Row<functions::ExpDifference>{{.arity = 2}},
    Row<functions::ScaleAndShift>{{.arity = 3, .f32_terms = true}},
};

// The table's two columns.
template <class... Function>
std::tuple<Function...> functions_of(const std::tuple<Row<Function>...>&);
using Functions = decltype(functions_of(kTable));
inline constexpr auto kSignatures =
    std::apply([](auto... row) { return std::array{Signature(row)...}; }, kTable);

template <class Function>
inline constexpr size_t kRowOf = kPositionIn<Function, Functions>;
template <class Function>
inline constexpr Signature kSignatureOf = kSignatures[kRowOf<Function>];

}  // namespace tilework::elementwise
