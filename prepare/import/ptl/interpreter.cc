#include "prepare/import/ptl/interpreter.h"

#include <algorithm>

#include "prepare/import/ptl/python/python_call.h"

namespace preheat::ptl {
namespace {

using Op = Instruction::Op;

void Push(Items& stack, const Items& items) { stack.insert(stack.end(), items.begin(), items.end()); }

}  // namespace

Item Interpreter::Call(const Function& function, Items arguments) {
  m_.heap.Spend(function.register_count * sizeof(Item));
  if (!m_.Step()) return {};
  Frame frame{function, Items(function.register_count)};
  const Items results = Run(frame, 0, static_cast<int32_t>(function.code.size()), std::move(arguments));
  if (results.size() != 1) return m_.Fail(BadModel("{} gives {} results", Quote(function.name), results.size()));
  return results[0];
}

Items Interpreter::Run(Frame& frame, int32_t begin, int32_t end, Items stack) {
  if (++depth_ > kMaxNesting)
    m_.Fail(Unsupported("branches, loops and calls are nested more than {} deep", kMaxNesting));
  for (int32_t at = begin; at < end && m_.Step();) {
    const Instruction& instruction = frame.function.code[at];
    const bool is_branch = instruction.op == Op::kBranch;
    if (!is_branch && instruction.op != Op::kLoop) {
      Execute(frame, instruction, stack);
      ++at;
    } else if ((is_branch ? instruction.n : instruction.x) > end) {
      m_.Fail(BadModel("the jump at instruction {} leaves its branch or loop", at));
    } else if (is_branch) {
      at = Branch(frame, at, stack);
    } else {
      Loop(frame, at, stack);
      at = instruction.x;
    }
  }
  --depth_;
  return stack;
}

Items Interpreter::RunInRegion(Frame& frame, int32_t begin, int32_t end, Items stack) {
  const size_t earlier = frame.overwritten.size();
  ++frame.open_regions;
  stack = Run(frame, begin, end, std::move(stack));
  --frame.open_regions;
  for (; frame.overwritten.size() > earlier; frame.overwritten.pop_back()) {
    frame.registers[frame.overwritten.back().first] = frame.overwritten.back().second;
  }
  return stack;
}

// Runs the branch at `at`, and returns the position after it.
int32_t Interpreter::Branch(Frame& frame, int32_t at, Items& stack) {
  const Instruction& branch = frame.function.code[at];
  const Item condition = Convert(m_, Pop(stack, 1)[0], DType::kBool);
  if (condition.Is(Kind::kComputed)) {
    const auto first = [&] { return RunInRegion(frame, at + 1, branch.x - 1, {}); };
    const auto second = [&] { return RunInRegion(frame, branch.x, branch.n, {}); };
    Push(stack, flow_.Branch(condition.value, first, second));
  } else if (condition.Is(Kind::kBool)) {
    Push(stack, condition.integer != 0 ? Run(frame, at + 1, branch.x - 1, {}) : Run(frame, branch.x, branch.n, {}));
  }
  return branch.n;
}

void Interpreter::Loop(Frame& frame, int32_t at, Items& stack) {
  const Instruction& loop = frame.function.code[at];
  Items state = Pop(stack, static_cast<size_t>(loop.n) + 2);
  const Item index = Pop(stack, 1)[0];
  if (!m_.ok()) return;
  // The stack held (index, limit, condition, carried...), and ControlFlow::Loop wants (condition, index, carried...).
  const Item limit = std::exchange(state[0], state[1]);
  state[1] = index;
  const auto body = [&](Items arguments) { return RunInRegion(frame, at + 1, loop.x - 1, std::move(arguments)); };
  Push(stack, flow_.Loop(std::move(state), limit, body, !options_.static_only));
}

// Pops `count` items. If the stack is too short, this fails the machine and returns up to two unset items, so that
// callers can still index them.
Items Interpreter::Pop(Items& stack, size_t count) {
  if (count > stack.size()) {
    m_.Fail(BadModel("an instruction takes {} values from a stack of {}", count, stack.size()));
    return Items(std::min<size_t>(count, 2));
  }
  Items items(stack.end() - static_cast<ptrdiff_t>(count), stack.end());
  stack.resize(stack.size() - count);
  return items;
}

Items Interpreter::CallOperator(const Callee& callee, const Items& arguments) {
  if (!m_.ok()) return {};
  m_.b.SetOrigin(callee.name);
  Items results;
  if (callee.python != nullptr) {
    PythonCall call(m_, arguments);
    const Item result = callee.python->run(call);
    if (callee.python->results > 0) results = callee.python->results == 1 ? Items{result} : m_.Read(result);
  } else if (callee.signature) {
    results = CallTensorOperator(m_, *callee.signature, arguments, options_);
  } else {
    m_.Fail(Unsupported("this operator is not supported"));
  }
  if (m_.ok()) return results;

  const auto has_path = [](const Item& item) { return item.has_box() && item.box->path != nullptr; };
  const auto named = std::find_if(arguments.begin(), arguments.end(), has_path);
  const std::string place = named != arguments.end()  ? " on " + Describe(*named)
                            : last_module_ != nullptr ? " near the module " + Quote(*last_module_)
                                                      : "";
  m_.Fail(
      m_.b.TakeError().In((callee.python != nullptr || callee.signature ? callee.name : Quote(callee.name)) + place));
  return {};
}

Item Interpreter::CallMethod(const std::string& name, Items arguments) {
  const Item object = arguments.empty() ? Item() : arguments[0];
  if (!object.Is(Kind::kObject)) return m_.Reject(object, "an object to call");
  m_.Read(object);
  m_.heap.Spend(name.size() + object.box->class_name->size());
  const Function* function = bytecode_.Find(*object.box->class_name, name);
  if (function == nullptr) {
    return m_.Fail(Unsupported("the file has no code for the method {} of {}", Quote(name), Describe(object)));
  }
  return Call(*function, std::move(arguments));
}

Item Interpreter::GetAttribute(const Item& object, size_t index) {
  if (!object.Is(Kind::kObject)) return m_.Reject(object, "an object to take an attribute from");
  if (object.box->path != nullptr && !object.box->path->empty()) last_module_ = object.box->path;
  const Items& attributes = m_.Read(object);
  if (index < attributes.size()) return attributes[index];
  return m_.Fail(BadModel("{} has no attribute {}", Describe(object), index));
}

void Interpreter::SetAttribute(const Item& object, size_t index, const Item& value) {
  Items& attributes =
      m_.Change(object.Is(Kind::kObject) ? object : m_.Reject(object, "an object to give an attribute"));
  if (index >= attributes.size()) {
    m_.heap.Spend((index - attributes.size()) * sizeof(Item));
    attributes.resize(index + 1);
  }
  attributes[index] = value;
}

Item Interpreter::MakeTuple(Items items, const Type* type) {
  const Item tuple = m_.heap.New(Kind::kTuple, std::move(items));
  if (type != nullptr && type->fields.size() == tuple.box->items.size()) {
    Items fields;
    for (const std::string& field : type->fields) fields.push_back(m_.heap.NewString(field));
    tuple.box->keys = m_.heap.NewBox(std::move(fields));
  }
  return tuple;
}

// Implements isinstance. An empty container matches any item type.
bool Interpreter::IsInstance(const Item& item, const Type& type) {
  const std::string& name = type.name;
  if (item.Is(Kind::kOptional) || item.Is(Kind::kPoison)) m_.Reject(item, "a type that is known while preparing");
  m_.heap.Spend(name.size());
  if (!m_.Step() || name == "Any") return true;
  if (name == "Optional" || name == "Union") {
    const auto is_part = [&](const Type& part) { return IsInstance(item, part); };
    return (name == "Optional" && item.Is(Kind::kNone)) || std::any_of(type.parts.begin(), type.parts.end(), is_part);
  }
  if (item.is_number()) {
    const DType dtype = m_.Scalar(item)->type.dtype;
    return name == (dtype == DType::kBool ? "bool"
                    : IsFloat(dtype)      ? "float"
                                          : "int") ||
           (dtype != DType::kBool && (name == "Scalar" || name == "number"));
  }
  if (item.Is(Kind::kNone)) return name == "NoneType" || name == "None";
  if (item.Is(Kind::kTensor)) return name == "Tensor";
  if (item.Is(Kind::kObject)) return name == *item.box->class_name;
  if (!item.has_box()) return name == "str";
  const std::string_view kind = item.Is(Kind::kList) ? "List" : item.Is(Kind::kDict) ? "Dict" : "Tuple";
  if (name != kind) return name == (item.Is(Kind::kList) ? "list" : item.Is(Kind::kDict) ? "dict" : "tuple");
  const Items& items = m_.Read(item);
  if (item.Is(Kind::kTuple) && items.size() != type.parts.size()) return false;
  for (size_t i = 0; i < items.size() && !type.parts.empty(); ++i) {
    if (!IsInstance(items[i], type.parts[i % type.parts.size()])) return false;
  }
  return true;
}

// Fails the machine with the model's own message. The oldest files give no argument count, so the stack must show
// whether an exception class follows the message.
void Interpreter::Raise(Items& stack, int32_t count) {
  const auto is_text = [](const Item& item) { return item.Is(Kind::kString) || item.Is(Kind::kOpaqueString); };
  if (count < 0) {
    const bool has_class = stack.size() > 1 && !stack.back().Is(Kind::kComputedString) &&
                           (!is_text(stack.back()) || stack.back().text->rfind("builtins.", 0) == 0);
    count = has_class ? 2 : 1;
  }
  const Items arguments = Pop(stack, count);
  const bool has_message = !arguments.empty() && is_text(arguments[0]);
  m_.Fail(BadArgument("the model raises {}", has_message ? Quote(*arguments[0].text) : "an error"));
}

void Interpreter::Execute(Frame& frame, const Instruction& instruction, Items& stack) {
  const Function& function = frame.function;
  const auto x = static_cast<size_t>(instruction.x);
  const auto n = static_cast<size_t>(instruction.n);
  const auto push = [&](const Item& item) { stack.push_back(item); };
  const auto unpacked = [&]() -> const Items& {
    const Item sequence = Pop(stack, 1)[0];
    const Items& items = m_.Read(sequence.is_sequence() ? sequence : m_.Reject(sequence, "a tuple or a list"));
    m_.heap.Spend(items.size() * sizeof(Item));
    return items;
  };
  switch (instruction.op) {
    case Op::kNothing:
      return;
    case Op::kCall:
      return Push(stack, CallOperator(*instruction.callee, Pop(stack, n)));
    case Op::kCallMethod:
      return push(CallMethod(*function.constants[x].text, Pop(stack, n)));
    case Op::kLoad:
      return push(frame.registers[x]);
    case Op::kLoadConstant:
      return push(function.constants[x]);
    case Op::kStore: {
      const Items values = Pop(stack, n);
      for (size_t i = 0; i < values.size(); ++i) {
        if (frame.open_regions > 0) frame.overwritten.emplace_back(x + i, frame.registers[x + i]);
        frame.registers[x + i] = values[i];
      }
      return;
    }
    case Op::kDrop:
      Pop(stack, 1);
      return;
    case Op::kGetAttribute:
      return push(GetAttribute(Pop(stack, 1)[0], x));
    case Op::kSetAttribute: {
      const Items operands = Pop(stack, 2);
      return SetAttribute(operands[0], x, operands[1]);
    }
    case Op::kMakeList:
      return push(m_.heap.New(Kind::kList, Pop(stack, n)));
    case Op::kMakeDict: {
      const Items pairs = Pop(stack, n);
      Items entries;
      for (size_t i = 0; i + 1 < pairs.size() && m_.Step(); i += 2) PutEntry(m_, entries, pairs[i], pairs[i + 1]);
      return push(m_.heap.New(Kind::kDict, std::move(entries)));
    }
    case Op::kMakeTuple:
      return push(MakeTuple(Pop(stack, n), instruction.x >= 0 ? &function.types[x] : nullptr));
    case Op::kMakeObject:
      push(m_.heap.New(Kind::kObject));
      stack.back().box->class_name = &function.types[x].name;
      return;
    case Op::kUnpack: {
      const Items& items = unpacked();
      if (items.size() != n && !items.empty()) m_.Fail(BadArgument("{} values are unpacked into {}", items.size(), n));
      return Push(stack, items);
    }
    case Op::kSliceTuple: {
      const Items& items = unpacked();
      if (x + n > items.size()) return push(m_.Fail(BadModel("a tuple of {} has no item {}", items.size(), x + n - 1)));
      return push(MakeTuple({items.begin() + instruction.x, items.begin() + instruction.x + instruction.n}, nullptr));
    }
    case Op::kIsInstance: {
      const Item item = Pop(stack, 1)[0];
      const Span<const Type> types = Span<const Type>(function.types).subspan(x, n);
      return push(Item::Bool(
          std::any_of(types.begin(), types.end(), [&](const Type& type) { return IsInstance(item, type); })));
    }
    case Op::kRaise:
      return Raise(stack, instruction.n);
    case Op::kUnsupported:
      return push(m_.Fail(Unsupported("the instruction {} is not supported", Quote(instruction.callee->name))));
    default:
      return push(m_.Fail(BadModel("{} has a jump that is not that of an if or a loop", Quote(function.name))));
  }
}

}  // namespace preheat::ptl
