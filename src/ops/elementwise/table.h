// The elementwise operators, one row each. Their graph nodes and the kernels of both devices are
// made from this table.
//
// Inputs broadcast. f16 and bf16 compute in f32 and round once. Integers wrap.
//
// A function has of<Math>(), in the form of core/activations.h, or each(), on single values, or
// both. Where it has both, of() serves the three float types, and each() the others.
#pragma once

#include "core/attributes.h"
#include "core/type_list.h"
#include "ops/elementwise/functions/arithmetic.h"
#include "ops/elementwise/functions/bits.h"
#include "ops/elementwise/functions/logic.h"
#include "ops/elementwise/functions/transcendental.h"
#include "ops/elementwise/functions/trigonometry.h"

namespace tilework::elementwise {

struct Signature {
  std::string_view name;  // none for a step that only other operators emit
  size_t arity = 1;
  TypeSet types = kFloats;
  std::span<const AttributePort> coefficients;  // the attributes that give alpha and beta
  bool commutative = false;
  bool ignores_sign = false;  // signed integers give the same bits as unsigned ones
  bool f32_terms = false;     // the inputs after the first are f32, whatever its type
  bool gives_bool = false;
  bool on_cuda = true;  // with one input, only in the three float types
};

template <class Function>
struct Row : Signature {};

inline constexpr std::array kLine{AttributePort{"alpha", AttributeKind::kNumber, "0.2"},
                                  AttributePort{"beta", AttributeKind::kNumber, "0.5"}};
inline constexpr std::array kLeak{AttributePort{"alpha", AttributeKind::kNumber, "0.01"}};

inline constexpr std::array kAlpha{AttributePort{"alpha", AttributeKind::kNumber, "1"}};
inline constexpr std::array kSelu{
    AttributePort{"alpha", AttributeKind::kNumber, "1.67326319217681884765625"},
    AttributePort{"gamma", AttributeKind::kNumber, "1.05070102214813232421875"}};
inline constexpr std::array kFmod{AttributePort{"fmod", AttributeKind::kInteger, "0"}};
inline constexpr std::array kSigns{AttributePort{"detect_negative", AttributeKind::kInteger, "1"},
                                   AttributePort{"detect_positive", AttributeKind::kInteger, "1"}};

inline constexpr TypeSet kBool{DataType::kBool};

constexpr Signature test(std::string_view name, size_t arity, TypeSet types,
                         std::span<const AttributePort> coefficients = {}) {
  return {.name = name,
          .arity = arity,
          .types = types,
          .coefficients = coefficients,
          .gives_bool = true,
          .on_cuda = false};
}

constexpr Signature curve(std::string_view name) {
  return {.name = name, .types = kReals, .on_cuda = false};
}

constexpr Signature bitwise(std::string_view name, bool ignores_sign = true) {
  return {.name = name,
          .arity = 2,
          .types = kIntegerTypes,
          .ignores_sign = ignores_sign,
          .on_cuda = false};
}

inline constexpr std::tuple kTable{
    Row<functions::Add>{
        {.name = "Add", .arity = 2, .types = kNumbers, .commutative = true, .ignores_sign = true}},
    Row<functions::Subtract>{{.name = "Sub", .arity = 2, .types = kNumbers, .ignores_sign = true}},
    Row<functions::Multiply>{
        {.name = "Mul", .arity = 2, .types = kNumbers, .commutative = true, .ignores_sign = true}},
    Row<functions::Divide>{{.name = "Div", .arity = 2, .types = kNumbers}},
    Row<functions::Modulo>{
        {.name = "Mod", .arity = 2, .types = kNumbers, .coefficients = kFmod, .on_cuda = false}},
    Row<functions::Power>{{.name = "Pow", .arity = 2, .types = kNumbers, .on_cuda = false}},
    Row<functions::Minimum>{{.name = "Min", .arity = 2, .types = kNumbers}},
    Row<functions::Maximum>{{.name = "Max", .arity = 2, .types = kNumbers}},
    Row<functions::Negate>{{.name = "Neg", .types = kNumbers}},
    Row<functions::Absolute>{{.name = "Abs", .types = kNumbers}},
    Row<functions::Sign>{{.name = "Sign", .types = kNumbers}},
    Row<functions::Cube>{{.name = "Cube"}},
    Row<functions::Reciprocal>{{.name = "Reciprocal", .types = kReals}},
    Row<functions::SquareRoot>{{.name = "Sqrt", .types = kReals}},
    Row<functions::Round>{{.name = "Round", .types = kReals}},
    Row<functions::Floor>{{.name = "Floor", .types = kReals}},
    Row<functions::Ceil>{{.name = "Ceil", .types = kReals}},
    Row<functions::Exp>{{.name = "Exp", .types = kReals}},
    Row<functions::Expm1>{{.name = "Expm1", .types = kReals}},
    Row<functions::Log>{{.name = "Log", .types = kReals}},
    Row<functions::Log1p>{{.name = "Log1p", .types = kReals}},
    Row<functions::Erf>{{.name = "Erf", .types = kReals}},
    Row<functions::Sin>{curve("Sin")},
    Row<functions::Cos>{curve("Cos")},
    Row<functions::Tan>{curve("Tan")},
    Row<functions::Asin>{curve("Asin")},
    Row<functions::Acos>{curve("Acos")},
    Row<functions::Atan>{curve("Atan")},
    Row<functions::Sinh>{curve("Sinh")},
    Row<functions::Cosh>{curve("Cosh")},
    Row<functions::Asinh>{curve("Asinh")},
    Row<functions::Acosh>{curve("Acosh")},
    Row<functions::Atanh>{curve("Atanh")},
    Row<functions::BitwiseAnd>{bitwise("BitwiseAnd")},
    Row<functions::BitwiseOr>{bitwise("BitwiseOr")},
    Row<functions::BitwiseXor>{bitwise("BitwiseXor")},
    Row<functions::ShiftLeft>{bitwise("ShiftLeft")},
    Row<functions::ShiftRight>{bitwise("ShiftRight", /*ignores_sign=*/false)},
    Row<functions::ParametricRelu>{
        {.name = "PRelu", .arity = 2, .types = kNumbers, .on_cuda = false}},
    Row<functions::Elu>{{.name = "Elu", .types = kReals, .coefficients = kAlpha}},
    Row<functions::Selu>{{.name = "Selu", .types = kReals, .coefficients = kSelu}},
    Row<functions::Celu>{{.name = "Celu", .types = kReals, .coefficients = kAlpha}},
    Row<functions::Softplus>{{.name = "Softplus", .types = kReals}},
    Row<functions::Softsign>{{.name = "Softsign", .types = kReals}},
    Row<functions::Mish>{{.name = "Mish", .types = kReals}},
    Row<functions::Gelu>{{.name = "Gelu"}},
    Row<functions::GeluTanh>{{.name = "GeluTanh"}},
    Row<functions::HardSigmoid>{{.name = "HardSigmoid", .coefficients = kLine}},
    Row<functions::HardSwish>{{.name = "HardSwish"}},
    Row<functions::LeakyRelu>{{.name = "LeakyRelu", .coefficients = kLeak}},
    Row<functions::Sigmoid>{{.name = "Sigmoid", .types = kReals}},
    Row<functions::Silu>{{.name = "Silu"}},
    Row<functions::Tanh>{{.name = "Tanh", .types = kReals}},
    Row<functions::Equal>{test("Equal", 2, kAllTypes)},
    Row<functions::Less>{test("Less", 2, kNumbers)},
    Row<functions::LessOrEqual>{test("LessOrEqual", 2, kNumbers)},
    Row<functions::Greater>{test("Greater", 2, kNumbers)},
    Row<functions::GreaterOrEqual>{test("GreaterOrEqual", 2, kNumbers)},
    Row<functions::And>{test("And", 2, kBool)},
    Row<functions::Or>{test("Or", 2, kBool)},
    Row<functions::Xor>{test("Xor", 2, kBool)},
    Row<functions::Not>{test("Not", 1, kBool)},
    Row<functions::IsNaN>{test("IsNaN", 1, kReals)},
    Row<functions::IsInf>{test("IsInf", 1, kReals, kSigns)},
    Row<functions::Clip>{{.on_cuda = false}},
    Row<functions::DivideByPower>{{.arity = 2, .on_cuda = false}},
    Row<functions::ExpDifference>{{.arity = 2}},
    Row<functions::SwiGlu>{{.name = "SwiGLU", .arity = 2}},
    Row<functions::Snake>{{.name = "Snake",
                           .arity = 3,
                           .types = {DataType::kF32},
                           .f32_terms = true,
                           .on_cuda = false}},
    Row<functions::ScaleAndShift>{{.arity = 3, .f32_terms = true}},
    Row<functions::ScaleShiftAndClip>{{.arity = 3, .f32_terms = true}},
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

template <class Function, class T>
concept TakesEach = requires(Coefficients c, T x) { Function::each(c, x); } ||
                    requires(Coefficients c, T x) { Function::each(c, x, x); };

}  // namespace tilework::elementwise
