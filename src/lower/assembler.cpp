#include "lower/assembler.h"

#include <bit>
#include <optional>
#include <utility>

#include "core/workspace.h"
#include "lower/forks.h"

namespace tilework {

// Best fit among the holes, which merge as they open. There are few, so a list is quickest.
class Assembler::Arena {
 public:
  int64_t size() const { return size_; }

  std::optional<int64_t> take_hole(int64_t bytes) {
    auto best = holes_.end();
    for (auto hole = holes_.begin(); hole != holes_.end(); ++hole) {
      if (hole->size() >= bytes && (best == holes_.end() || hole->size() < best->size()))
        best = hole;
    }
    if (best == holes_.end()) return std::nullopt;
    const int64_t at = std::exchange(best->begin, best->begin + bytes);
    if (best->empty()) holes_.erase(best);
    return at;
  }

  int64_t take(int64_t bytes) {
    if (const std::optional<int64_t> at = take_hole(bytes)) return *at;
    if (!holes_.empty() && holes_.back().end == size_) {
      size_ = holes_.back().begin;
      holes_.pop_back();
    }
    require(size_ + bytes <= kSizeLimit, Status::kNoMemory,
            "the tensors need more than 2^56 bytes");
    return std::exchange(size_, size_ + bytes);
  }

  void add_holes_of(const Arena& other) {
    for (const Range hole : other.holes_) give_back(hole);
  }

  void give_back(Range bytes) {
    auto next = std::ranges::lower_bound(holes_, bytes.end, {}, &Range::begin);
    if (next != holes_.end() && next->begin == bytes.end) {
      next->begin = bytes.begin;
    } else {
      next = holes_.insert(next, bytes);
    }
    if (next != holes_.begin() && next[-1].end == next->begin) {
      next[-1].end = next->end;
      holes_.erase(next);
    }
  }

 private:
  int64_t size_ = 0;
  std::vector<Range> holes_;  // in order
};

Assembler::Assembler(size_t expected_steps) {
  program_.steps.reserve(expected_steps);
  program_.addresses.reserve(4 * expected_steps);
  buffers_.reserve(2 * expected_steps);
  temporaries_.reserve(expected_steps);
  in_place_.reserve(expected_steps);
}

size_t Assembler::add_temporary(int64_t bytes) {
  temporaries_.push_back({round_up(bytes, kCacheLine)});
  return add({Home::kArena, static_cast<uint32_t>(temporaries_.size() - 1)});
}

size_t Assembler::add_constant(const void* data) {
  program_.constants.push_back(data);
  return add({Home::kConstant, static_cast<uint32_t>(program_.constants.size() - 1)});
}

size_t Assembler::append(const Recipe& recipe, std::span<const size_t> given, const Label* label) {
  const size_t first_own = buffers_.size(), first_address = program_.addresses.size();
  for (const auto& [bytes, table] : recipe.own)
    table ? add_constant(table.get()) : add_temporary(bytes);
  for (const Recipe::Step& step : recipe.steps) {
    const auto first = static_cast<uint32_t>(program_.addresses.size());
    for (const auto& [number, offset] : step.operands) {
      Buffer buffer{Home::kConstant, 0};
      if (number != Recipe::kOmitted)
        buffer =
            buffers_[number < given.size() ? given[number] : first_own + number - given.size()];
      if (buffer.home == Home::kArena) temporaries_[buffer.index].last_step = program_.steps.size();
      program_.addresses.push_back({buffer.home, buffer.index, offset});
    }
    program_.steps.push_back({step.plan.get(), label, first, static_cast<uint16_t>(step.inputs),
                              static_cast<uint16_t>(step.operands.size() - step.inputs),
                              step.traffic});
    in_place_.push_back(step.in_place);
    workspace_bytes_ = std::max(workspace_bytes_, step.plan->workspace_bytes());
  }
  return first_address;
}

void Assembler::place_operands(size_t index, const Places& places) {
  const Step& step = program_.steps[index];
  const auto operands =
      std::span(program_.addresses).subspan(step.first, step.inputs + step.outputs);
  const auto take_over_input = [&](Temporary& output) {
    for (uint32_t inputs = in_place_[index]; inputs != 0; inputs &= inputs - 1) {
      const Address& input = operands[std::countr_zero(inputs)];
      if (input.home != Home::kArena) continue;
      Temporary& dying = temporaries_[input.index];
      if (dying.last_step != index || dying.first_step < places.first || dying.held < output.bytes)
        continue;
      output.at = dying.at;
      std::swap(output.held, dying.held);
      return true;
    }
    return false;
  };
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].home != Home::kArena) continue;
    Temporary& buffer = temporaries_[operands[i].index];
    if (buffer.held == 0 && buffer.bytes > 0) {
      buffer.first_step = index;
      if (i != step.inputs || !take_over_input(buffer)) {
        const std::optional<int64_t> hole = places.own.take_hole(buffer.held = buffer.bytes);
        buffer.at = hole ? *hole : places.all.take(buffer.bytes);
      }
    }
    operands[i].offset += buffer.at;
  }
  for (const Address& operand : operands) {
    if (operand.home != Home::kArena) continue;
    Temporary& buffer = temporaries_[operand.index];
    if (buffer.last_step != index || buffer.held == 0) continue;
    (buffer.first_step < places.first ? places.held_back : places.own)
        .give_back({buffer.at, buffer.at + std::exchange(buffer.held, 0)});
  }
}

Program Assembler::finish(int threads, bool owns_outputs) {
  if (threads > 1) program_.forks = find_forks(program_, threads, owns_outputs);
  Arena arena;
  size_t index = 0;
  const auto place_until = [&](size_t end, const Places& places) {
    for (; index < end; ++index) place_operands(index, places);
  };
  for (const Fork& fork : program_.forks) {
    place_until(fork.front(), {arena, arena, arena, 0});
    Arena held_back;
    for (const size_t end : std::span(fork).subspan(1)) {
      Arena own;
      place_until(end, {arena, own, held_back, index});
      held_back.add_holes_of(own);
    }
    arena.add_holes_of(held_back);
    for (size_t i = fork.front(); i < fork.back(); ++i) {
      program_.fork_workspace = std::max(
          program_.fork_workspace, round_up(program_.steps[i].plan->workspace_bytes(), kCacheLine));
    }
  }
  place_until(program_.steps.size(), {arena, arena, arena, 0});
  program_.fork_threads = threads;
  program_.workspace = arena.size();
  program_.arena_bytes =
      arena.size() + std::max(workspace_bytes_, threads * program_.fork_workspace);
  return std::move(program_);
}

Program assemble(Recipe recipe, size_t inputs) {
  const auto held = std::make_shared<const Recipe>(std::move(recipe));
  Assembler assembler(held->steps.size());
  std::vector<size_t> given(held->given);
  for (size_t i = 0; i < given.size(); ++i)
    given[i] = i < inputs ? assembler.add_input(i) : assembler.add_output(i - inputs);
  assembler.append(*held, given);
  Program program = assembler.finish();
  program.held.push_back(held);
  return program;
}

}  // namespace tilework
