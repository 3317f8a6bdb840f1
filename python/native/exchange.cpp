#include "exchange.h"

namespace native {

std::vector<infiniopArgument_t> read_arguments(const nb::list& given) {
  std::vector<infiniopArgument_t> arguments;
  for (const nb::handle each : given) {
    auto& argument = arguments.emplace_back(
        infiniopArgument_t{read_text(each[0], {"Graph", "a keyword"}), nb::cast<int32_t>(each[1])});
    if (argument.kind == INFINIOP_ARGUMENT_STRING) {
      argument.data = read_text(each[2], {"Graph", argument.name});
    } else {
      const auto items = nb::cast<nb::bytes>(each[2]);
      argument.data = items.data();
      argument.count = items.size() / 8;
    }
  }
  return arguments;
}

void Exchange::add(const Array& array) {
  inputs_.emplace_back().first = array;
  if (weight_of(&array) > weight_of(&like_)) like_ = array;
}

void Exchange::offer(nb::handle out, const char* op, const char* name, const char* overwritable) {
  if (out.is_none()) return;
  const Array& array =
      offers_.emplace_back(Offer{read_outputs(op, out, 1)[0], name, overwritable}).array;
  if (weight_of(&array) >= weight_of(&like_)) like_ = array;
}

const Exchange::Offer* Exchange::offer_for(std::string_view name) const {
  const auto found = std::ranges::find_if(
      offers_, [&](const Offer& offer) { return offer.name == nullptr || offer.name == name; });
  return found != offers_.end() ? &*found : nullptr;
}

Array Exchange::place_for(const Layout& output, const Offer* offer) const {
  if (offer == nullptr) return allocate(output, place_);
  const Array& out = offer->array;
  const Argument argument{op_, offer->name != nullptr ? offer->name : "out"};
  const auto type_name = [](Type type) { return std::string(kTypes[index_of(type)].name); };
  if (out.type != output.type)
    argument.refuse(PyExc_TypeError,
                    "has type " + type_name(out.type) + "; expected " + type_name(output.type));
  if (!std::ranges::equal(out.sizes(), output.sizes()))
    argument.refuse(PyExc_ValueError,
                    "has shape " + out.shape_text() + "; expected " + output.shape_text());
  if (out.repeats()) argument.refuse(PyExc_ValueError, "overlaps itself");
  const auto is_in_the_way = [&](const auto& entry) {
    const Array& input = entry.first;
    return out.overlaps(input) &&
           (offer->overwritable == nullptr || std::strcmp(input.name, offer->overwritable) != 0 ||
            input.data != out.data || !(static_cast<const Layout&>(input) == out));
  };
  const bool overlaps = std::ranges::any_of(inputs_, is_in_the_way) ||
                        std::ranges::any_of(offers_, [&](const Offer& other) {
                          return &other != offer && out.overlaps(other.array);
                        });
  return out == output && !out.copied && !overlaps ? out : allocate(output, out);
}

void Exchange::move_to(int device, const char* op) {
  op_ = op;
  const bool from_host = device != kCpu && like_.device != device;
  place_ = from_host ? own_place(device) : device == like_.device ? like_ : Array();
  for (auto& [array, tensor] : inputs_) {
    if (from_host && array.device == kCpu) upload(array, place_);
    admit(array, place_, op);
    tensor = {array.type, static_cast<uint64_t>(array.rank),
              reinterpret_cast<uint64_t*>(array.shape.data()), array.strides.data()};
    feeds_.push_back({array.name, &tensor, array.data});
  }
  for (const Offer& offer : offers_) require_beside(offer.array, place_, op);
  recent_thread_count();  // for a thread that has yet to learn PyTorch's
  choose_threads(like_);
}

template <class Body>
void Exchange::with_python(void* context, const Body& body) {
  auto& exchange = *static_cast<Exchange*>(context);
  const nb::gil_scoped_acquire locked;
  try {
    if (!exchange.failure_) body(exchange);
  } catch (...) {
    exchange.failure_ = std::current_exception();
  }
}

void* Exchange::allocate_output(void* context, const char* name,
                                infiniopTensorDescriptor_t tensor) {
  void* data = nullptr;
  with_python(context, [&](Exchange& self) {
    const Offer* const offer = self.offer_for(name);
    if (tensor == nullptr) return self.sequences_.push_back(nb::str(name));
    const Array result =
        self.place_for(Layout::contiguous(tensor->dt, {tensor->shape, tensor->ndim}), offer);
    self.outputs_.emplace_back(nb::str(name), result, offer);
    data = result.data;
  });
  return data;
}

void Exchange::report_step(void* context, const infiniopStepProfile_t* step) {
  with_python(context, [&](Exchange& self) {
    self.steps_.attr("append")(nb::make_tuple(step->node, step->op, step->plan, step->seconds,
                                              step->operations, step->bytes, step->serial_seconds,
                                              step->pieces, step->joins, step->branches));
  });
}

nb::list Exchange::finish(infiniopStatus_t status, bool checks) const {
  if (failure_) std::rethrow_exception(failure_);
  check(status);
  settle(place_, checks);
  nb::list results;
  for (const nb::object& name : sequences_) results.append(nb::make_tuple(name, nb::list()));
  for (const auto& [name, array, offer] : outputs_) {
    if (offer == nullptr) {
      results.append(nb::make_tuple(
          name,
          to_python(like_.device == place_.device ? array : copy_to_host(array, like_), like_)));
      continue;
    }
    const nb::object& given = offer->array.given;
    if (!array.given.is(given)) {
      given[nb::ellipsis()] = array.given;
    } else if (array.framework == Framework::kTorch) {
      note_torch_write(given);
    }
    results.append(nb::make_tuple(name, given));
  }
  return results;
}

}  // namespace native
