#include "tests/fuzz/checked_run.h"

#include <sys/time.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <vector>

#include "kernels/common/elements.h"
#include "kernels/common/strided_walk.h"
#include "kernels/portable/list.h"
#include "prepare/graph/work.h"
#include "runtime/arena_size.h"
#include "runtime/executor.h"
#include "tests/fuzz/block.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes) static_cast<void>(address)
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes) static_cast<void>(address)
#endif

namespace preheat::fuzz {
namespace {

constexpr int64_t kMaxWork = 4 << 20;
constexpr int kWorkers = 3;
constexpr Status kTooMuchWork = Failure(Code::kCancelled, "the call would take too long");

// Takes the tasks last to first, each with another worker's scratch.
class RotatingPool final : public ThreadPool {
 public:
  void Run(int64_t count, int max_workers, Task task, const void* context) override {
    while (count-- > 0) task(context, count, static_cast<int>(count % max_workers));
  }
  int worker_count() const override { return kWorkers; }
  void SetCallInProgress(bool /*in_progress*/) override {}
};

// A loop without kernels spends no work, so CPU time ends it.
class LoopTimer {
 public:
  static inline std::atomic<bool> expired{false};

  explicit LoopTimer(const MethodCode& code) {
    expired = false;
    const auto loops = [](const plan::Instruction& step) { return step.opcode() == plan::Opcode::LoopEnd; };
    if (std::none_of(code.instructions.begin(), code.instructions.end(), loops)) return;
    std::signal(SIGVTALRM, [](int /*signal*/) { expired = true; });
    Set(50'000);
  }
  LoopTimer(const LoopTimer&) = delete;
  LoopTimer& operator=(const LoopTimer&) = delete;
  ~LoopTimer() { Set(0); }

 private:
  static void Set(int microseconds) {
    const itimerval timer{{}, {0, microseconds}};
    setitimer(ITIMER_VIRTUAL, &timer, nullptr);
  }
};

// WorkOf does not know the kernels on packed weights, which read all of them for each row of their result.
int64_t WorkOfAnyKernel(const Call& call) {
  const KernelList portable = PortableKernels();
  if (call.kernel->replaces != nullptr || call.kernel->packs || call.output().rank == 0 ||
      std::count(portable.begin(), portable.end(), call.kernel) != 0) {
    return WorkOf(call);
  }
  const int64_t rows =
      (call.input(0).ElementCount() + call.output().ElementCount()) / std::max<int64_t>(call.output().size(-1), 1);
  return SaturatingAdd(WorkOf(call), SaturatingMultiply(rows, call.input(1).ExtentBytes()) / 64);
}

class Checker {
 public:
  Checker(const Plan& plan, const plan::Code& code)
      : plan_(plan),
        code_(code),
        arena_bytes_(ArenaSizeFor(code, kWorkers).bytes),
        memory_(StateOffset() + plan.tables().state_bytes()),
        before_(memory_.size()) {
    for (size_t i = 0; i < plan.tables().kernels()->size(); ++i) {
      Guard& guard = guards_.emplace_back(Guard{plan.kernel(i), &plan.kernel(i), this});
      if (guard.kernel.run != nullptr)
        guard.kernel.run = [](const Call& call) { return Of(call).checker->Run(Unguarded(call)); };
      if (guard.kernel.shape_from_data) guard.kernel.infer = InferFromData;
    }
    for (const Guard& guard : guards_) kernels_.push_back(&guard.kernel);
  }

  Error Check(Dice& dice) {
    PREHEAT_TRY(Error(plan_.Link(kernels_)));
    plan_.InitializeState(memory_.data() + StateOffset());
    const MethodCode code(code_);
    const LoopTimer timer(code);
    Error at_bounds = CallOnce(dice, false);
    if (at_bounds.code() == Code::kInternal || at_bounds.code() == Code::kCancelled) return at_bounds;
    const auto is_dynamic = [&](const plan::PortBuffer& port) {
      return code.tensors[port.tensor()].locate() != plan::Locate::Static;
    };
    if (std::none_of(code.inputs.begin(), code.inputs.end(), is_dynamic)) return at_bounds;
    const Error smaller = CallOnce(dice, true);
    return smaller.code() == Code::kInternal ? smaller : at_bounds;
  }

 private:
  // Stands in the Plan for `real`.
  struct Guard {
    Kernel kernel;
    const Kernel* real;
    Checker* checker;
  };

  static const Guard& Of(const Call& call) { return *reinterpret_cast<const Guard*>(call.kernel); }
  static Call Unguarded(Call call) {
    call.kernel = Of(call).real;
    return call;
  }
  static Status InferFromData(const Call& call, Results& results) {
    if (call.input(0).data != nullptr) PREHEAT_TRY(Of(call).checker->Spend(call.input(0).ElementCount()));
    return Of(call).real->infer(Unguarded(call), results);
  }

  size_t StateOffset() const { return RoundUp(static_cast<int64_t>(arena_bytes_), kAlignment); }

  Status Spend(int64_t work) {
    work_ = SaturatingAdd(work_, work);
    return work_ <= kMaxWork ? Ok() : kTooMuchWork;
  }

  // A method without inputs may still read the arena: see mutate_plan.cc.
  void FillArena(const MethodCode& code, Dice& dice) {
    constexpr size_t kFewTensors = 24;
    if (!code.inputs.empty() || code.tensors.size() > kFewTensors) return;
    for (const plan::Tensor& entry : code.tensors) {
      if (entry.space() != static_cast<uint32_t>(plan::Space::Arena) || entry.locate() != plan::Locate::Static)
        continue;
      Tensor tensor = code.Listed(entry);
      tensor.data = memory_.data() + entry.offset();
      if (static_cast<uint64_t>(tensor.ElementCount()) <= entry.bytes()) FillTensor(tensor, dice);
    }
  }

  Error CallOnce(Dice& dice, bool shrinks) {
    Executor executor(plan_, code_);
    PREHEAT_TRY(Error(executor.Begin({memory_.data(), arena_bytes_}, memory_.data() + StateOffset())));
    const MethodCode& code = executor.code();
    FillArena(code, dice);
    // Sizes with one bound are often one size, so they shrink alike, and those of the first axis most often.
    const uint64_t salt = dice.Next();
    for (size_t i = 0; i < code.inputs.size(); ++i) {
      const plan::Tensor& entry = code.tensors[code.inputs[i].tensor()];
      TensorType type = TensorType::Of(code.Listed(entry));
      for (int axis = 0; axis < type.rank && shrinks && entry.locate() != plan::Locate::Static; ++axis) {
        Dice of_size(salt + type.sizes[axis]);
        if (of_size.OneIn(2)) type.sizes[axis] = of_size.Between(0, type.sizes[axis]);
      }
      const Tensor input = executor.ShapeInput(i, type.shape());
      PREHEAT_TRY(Error(Spend(input.ElementCount())));
      FillTensor(input, dice);
    }
    Environment environment;
    environment.pool = &pool_;
    environment.cancelled = &LoopTimer::expired;
    return executor.Run(environment);
  }

  Status Run(const Call& call) {
    PREHEAT_TRY(Spend(SaturatingAdd(WorkOfAnyKernel(call), static_cast<int64_t>(memory_.size() / 64))));
    std::vector<Bytes> written = {
        {call.shared_scratch, static_cast<size_t>(call.worker_scratch - call.shared_scratch)}};
    for (int worker = 0; worker < call.workers; ++worker) {
      written.emplace_back(call.ScratchOfWorker(worker), static_cast<size_t>(call.worker_scratch_stride));
    }
    for (const Tensor& output : call.outputs) written.push_back(ExtentOf(output));
    std::memcpy(before_.data(), memory_.data(), memory_.size());

    const size_t table_bytes = size_t{code_.table_words()} * sizeof(int64_t);
    const Bytes guarded[] = {memory_.bytes().subspan(table_bytes, memory_.size() - table_bytes), plan_.weights()};
    for (const Bytes bytes : guarded) ASAN_POISON_MEMORY_REGION(bytes.data(), bytes.size());
    for (const Bytes bytes : written) Expose(bytes);
    for (const Tensor& input : call.inputs) {
      if (input.present() && !call.kernel->reads_only_shapes) Expose(ExtentOf(input));
    }
    const Status status = call.kernel->run(call);
    for (const Bytes bytes : guarded) ASAN_UNPOISON_MEMORY_REGION(bytes.data(), bytes.size());

    for (const Bytes bytes : written)
      std::memcpy(before_.data() + (bytes.data() - memory_.data()), bytes.data(), bytes.size());
    if (std::memcmp(before_.data(), memory_.data(), memory_.size()) == 0) return status;
    return Failure(Code::kInternal, call.kernel->name);
  }

  static Bytes ExtentOf(const Tensor& tensor) {
    return {tensor.as<std::byte>(), static_cast<size_t>(tensor.ExtentBytes())};
  }
  static void Expose(Bytes bytes) { ASAN_UNPOISON_MEMORY_REGION(bytes.data(), bytes.size() + kOverreadBytes); }

  Plan plan_;
  const plan::Code& code_;
  size_t arena_bytes_;
  Block memory_;  // The arena, and then the state.
  Block before_;
  std::vector<Guard> guards_;
  std::vector<const Kernel*> kernels_;
  RotatingPool pool_;
  int64_t work_ = 0;
};

}  // namespace

void FillTensor(const Tensor& tensor, Dice& dice) {
  if (IsComplex(tensor.dtype)) return;
  const bool is_wild = dice.OneIn(8);
  const StridedWalk walk({&tensor});
  // One run of numbers, over and over.
  double reals[kRunCapacity];
  int64_t integers[kRunCapacity];
  for (double& real : reals)
    real = is_wild && dice.OneIn(4) ? dice.Real() : static_cast<double>(dice.Between(-3, 12)) / 8;
  for (int64_t& integer : integers) integer = is_wild ? dice.Integer() : dice.Between(0, 1);
  walk.ForEachRun(0, walk.element_count(), kRunCapacity, [&](const int64_t* at, int64_t length) {
    IsFloat(tensor.dtype) ? StoreRun(reals, length, tensor, at[0], walk.run_stride(0))
                          : StoreRun(integers, length, tensor, at[0], walk.run_stride(0));
  });
}

Error RunChecked(const Plan& plan, const plan::Code& code, Dice& dice) {
  if (ArenaSizeFor(code, kWorkers).bytes + plan.tables().state_bytes() > kMaxBlockBytes) return kTooMuchWork;
  const Error error = Checker(plan, code).Check(dice);
  return error.code() == Code::kInternal ? error.In("a kernel wrote outside its results") : error;
}

}  // namespace preheat::fuzz
