// Each lane of a vector transforms a line of its own. Where lines are few or long, one line is instead folded into a
// matrix, whose columns and then rows fill the lanes. An inverse transform is a forward one between two conjugations.
#include "kernels/cpu/fourier/vector_fourier.h"

#include "kernels/common/fourier_math.h"
#include "kernels/cpu/axis/lines.h"
#include "kernels/cpu/elementwise/convert.h"
#include "kernels/cpu/elementwise/float_runs.h"
#include "kernels/cpu/fourier/lane_transform.h"
#include "kernels/cpu/isa/vector_kernels.h"
#include "kernels/cpu/simd/dispatch.h"
#include "kernels/portable/fourier.h"

namespace preheat {
namespace {

constexpr int64_t kLongestInLanes = 4096;
enum Part : uint8_t { kReal, kImaginary, kRealResult, kImaginaryResult };

int64_t LengthOf(const Call& call) {
  const auto fourier = call.attributes<FourierAttributes>();
  return (fourier.form == FourierForm::kFromHalf ? call.output() : call.input(0)).sizes[fourier.axis];
}

// The points that a LaneTransform may need, and one for the middle of a real spectrum.
int64_t MostPoints(int64_t length) { return fft::PaddedLength(std::min(length, kLongestInLanes)) + 1; }

// The tables of two transforms, and for each worker two arrays of points and four planes of a folded line. It is never
// less than the portable kernel needs, which takes long lines that cannot be folded.
Scratch FourierScratch(const Call& call) {
  const int64_t length = LengthOf(call);
  const Scratch portable = kFourier.scratch(call);
  const int64_t floats = SaturatingAdd(4 * MostPoints(length) * kMaxLanes, SaturatingMultiply(length, 4));
  return {std::max<int64_t>(portable.shared_bytes, 6 * MostPoints(length) * sizeof(ComplexFloat)),
          std::max(portable.worker_bytes, SaturatingMultiply(floats, sizeof(float)))};
}

class Transforming {
 public:
  explicit Transforming(const Call& call)
      : call_(call),
        fourier_(call.attributes<FourierAttributes>()),
        from_half_(fourier_.form == FourierForm::kFromHalf),
        has_imaginary_(call.input(1).present()),
        length_(LengthOf(call)),
        given_(from_half_ ? std::min(length_ / 2 + 1, call.input(0).sizes[fourier_.axis]) : length_),
        wanted_(call.output().sizes[fourier_.axis]),
        sign_(fourier_.inverse != 0 ? -1 : 1),
        scale_(static_cast<float>(FourierFactor(fourier_.scale, length_))),
        array_floats_(MostPoints(length_) * 2 * lanes_),
        lines_(fourier_.axis, call.input(0), call.input(1), call.output(0), from_half_ ? kAbsent : call.output(1)) {}

  Status Run() const {
    constexpr int64_t kMinSide = 4;
    const bool is_long = length_ > kLongestInLanes;
    if (is_long || lines_.starts().run_length() * 4 <= lanes_) {
      auto height = static_cast<int64_t>(std::sqrt(static_cast<double>(length_)));
      while (length_ % height != 0) --height;
      if (length_ / height > kLongestInLanes) return kFourier.run(call_);
      if (is_long || height >= kMinSide) return RunFolded(height, length_ / height);
    }
    const bool is_real = from_half_ || (fourier_.form == FourierForm::kToHalf && !has_imaginary_ && sign_ > 0);
    return is_real && length_ % 2 == 0 ? RunPacked() : RunWhole();
  }

 private:
  float* Array(std::byte* scratch, int64_t number) const {
    return reinterpret_cast<float*>(scratch) + number * array_floats_;
  }
  ComplexFloat* Tables(int64_t number) const {
    return reinterpret_cast<ComplexFloat*>(call_.shared_scratch) + number * 3 * MostPoints(length_);
  }
  LaneTransform TransformOf(int64_t length, int64_t number) const {
    return {length, Tables(number), Array(call_.worker_scratch, 0), Array(call_.worker_scratch, 1)};
  }
  Panel PartOf(float* points, Part part) const { return {points + part % 2 * lanes_, 2 * lanes_}; }
  void ClearImaginary(float* points, int64_t k) const { std::fill_n(points + (2 * k + 1) * lanes_, lanes_, 0); }

  // Loads the given points, conjugated for an inverse, and zeros up to `total` points and in the unused lanes.
  void LoadPoints(const int64_t* offsets, int64_t count, int64_t total, float* points) const {
    if (count < lanes_ || given_ < total || !has_imaginary_) std::fill_n(points, total * 2 * lanes_, 0);
    LoadPanel(lines_.PatchOf(kReal, offsets), given_, count, PartOf(points, kReal));
    if (!has_imaginary_) return;
    LoadPanel(lines_.PatchOf(kImaginary, offsets), given_, count, PartOf(points, kImaginary));
    if (sign_ < 0) loops_.scale(points, given_, 1, -1);
  }

  void StorePoints(float* points, const int64_t* offsets, int64_t count) const {
    StorePanel(PartOf(points, kReal), wanted_, count, lines_.PatchOf(kRealResult, offsets));
    if (!from_half_) StorePanel(PartOf(points, kImaginary), wanted_, count, lines_.PatchOf(kImaginaryResult, offsets));
  }

  // The spectrum of real values is real in these two places, and rounding must not give them a phase.
  void ClearEnds(float* points) const {
    ClearImaginary(points, 0);
    if (length_ % 2 == 0) ClearImaginary(points, length_ / 2);
  }

  Status RunWhole() const {
    const LaneTransform transform = TransformOf(length_, 0);
    ForEachGroup(call_, lines_.starts(), lanes_, length_,
                 [&](const int64_t* offsets, int64_t count, std::byte* scratch) {
                   float* points = Array(scratch, 0);
                   LoadPoints(offsets, count, length_, points);
                   for (int64_t k = 1; from_half_ && k < length_ - k; ++k) {
                     float* mirrored = points + (length_ - k) * 2 * lanes_;
                     std::copy_n(points + k * 2 * lanes_, 2 * lanes_, mirrored);
                     loops_.scale(mirrored, 1, 1, -1);
                   }
                   points = transform.Apply(points, Array(scratch, 1));
                   loops_.scale(points, wanted_, scale_, sign_ * scale_);
                   if (!has_imaginary_) ClearEnds(points);
                   StorePoints(points, offsets, count);
                 });
    return Ok();
  }

  // Each two real values of a line count as one point, which halves the transform.
  Status RunPacked() const {
    const int64_t half = length_ / 2;
    const LaneTransform transform = TransformOf(half, 0);
    FillRoots(length_, half / 2 + 1, Tables(1));
    ForEachGroup(call_, lines_.starts(), lanes_, length_,
                 [&](const int64_t* offsets, int64_t count, std::byte* scratch) {
                   float* points = Array(scratch, 0);
                   if (from_half_) {
                     LoadPoints(offsets, count, half + 1, points);
                     ClearEnds(points);
                     loops_.untangle(points, half, Tables(1), 1);
                     points = transform.Apply(points, Array(scratch, 1));
                     loops_.scale(points, half, scale_, -scale_);
                     return StorePanel({points, lanes_}, length_, count, lines_.PatchOf(kRealResult, offsets));
                   }
                   if (count < lanes_) std::fill_n(points, length_ * lanes_, 0);
                   LoadPanel(lines_.PatchOf(kReal, offsets), length_, count, {points, lanes_});
                   points = transform.Apply(points, Array(scratch, 1));
                   std::copy_n(points, 2 * lanes_, points + half * 2 * lanes_);
                   loops_.untangle(points, half, Tables(1), scale_ / 2);
                   ClearEnds(points);
                   StorePoints(points, offsets, count);
                 });
    return Ok();
  }

  // Transforms the columns of a matrix in two planes, a vector of them at a time. It calls finish(points) on each
  // result, and then stores that in two other planes.
  template <typename Finish>
  void TransformColumns(const LaneTransform& transform, int64_t rows, int64_t columns, float* from, float* to,
                        bool transposes, std::byte* scratch, const Finish& finish) const {
    for (int64_t first = 0; first < columns; first += lanes_) {
      const int64_t count = std::min(lanes_, columns - first);
      float* points = Array(scratch, 0);
      if (count < lanes_) std::fill_n(points, rows * 2 * lanes_, 0);
      for (const Part part : {kReal, kImaginary}) {
        LoadPanel({from + part * length_ + first, DType::kF32, columns, 1}, rows, count, PartOf(points, part));
      }
      points = transform.Apply(points, Array(scratch, 1));
      finish(points);
      for (const Part part : {kReal, kImaginary}) {
        float* plane = to + part * length_;
        StorePanel(PartOf(points, part), rows, count,
                   transposes ? Patch(plane + first * rows, DType::kF32, 1, rows)
                              : Patch(plane + first, DType::kF32, columns, 1));
      }
    }
  }

  // Loads a whole line into two planes, conjugated for an inverse.
  void LoadLine(const int64_t* offsets, float* real, float* imaginary) const {
    std::fill(real + given_, imaginary + length_, 0);
    ConvertRunIn(call_.input(0), offsets[kReal], lines_.stride(kReal), given_, real);
    if (has_imaginary_) ConvertRunIn(call_.input(1), offsets[kImaginary], lines_.stride(kImaginary), given_, imaginary);
    for (int64_t k = 0; has_imaginary_ && sign_ < 0 && k < given_; ++k) imaginary[k] = -imaginary[k];
    for (int64_t k = 1; from_half_ && k < length_ - k; ++k) {
      real[length_ - k] = real[k];
      imaginary[length_ - k] = -imaginary[k];
    }
  }

  Status RunFolded(int64_t height, int64_t width) const {
    const LaneTransform down = TransformOf(height, 0);
    const LaneTransform across = TransformOf(width, 1);
    const fft::Complex step = fft::Root(1, length_);
    ForEachGroup(call_, lines_.starts(), 1, length_, [&](const int64_t* offsets, int64_t, std::byte* scratch) {
      float* real = Array(scratch, 2);
      float* imaginary = real + length_;
      float* transposed = imaginary + length_;
      LoadLine(offsets, real, imaginary);
      fft::Complex root{1, 0};
      TransformColumns(down, height, width, real, transposed, true, scratch, [&](float* points) {
        double parts[2][kMaxLanes];
        for (int64_t lane = 0; lane < lanes_; ++lane, root = root * step) {
          parts[0][lane] = root.real;
          parts[1][lane] = root.imaginary;
        }
        loops_.multiply_by_powers(points, height, parts[0], parts[1]);
      });
      TransformColumns(across, width, height, transposed, real, false, scratch,
                       [&](float* points) { loops_.scale(points, width, scale_, sign_ * scale_); });
      ConvertRunOut(real, wanted_, call_.output(0), offsets[kRealResult], lines_.stride(kRealResult));
      if (from_half_) return;
      if (!has_imaginary_) imaginary[0] = imaginary[length_ % 2 == 0 ? length_ / 2 : 0] = 0;
      ConvertRunOut(imaginary, wanted_, call_.output(1), offsets[kImaginaryResult], lines_.stride(kImaginaryResult));
    });
    return Ok();
  }

  const FourierLoops& loops_ = HostLoops<FourierLoops>();
  int64_t lanes_ = loops_.lanes;
  const Call& call_;
  FourierAttributes fourier_;
  bool from_half_;
  bool has_imaginary_;
  int64_t length_;
  int64_t given_;   // The points that are read from each line.
  int64_t wanted_;  // The points that are written.
  float sign_;
  float scale_;
  int64_t array_floats_;
  Lines lines_;
};

Status InferFourier(const Call& call, Results& results) {
  PREHEAT_TRY(InferAsReplaced(call, results));
  return ComputesInF32(call.input(0).dtype) ? Ok() : Failure(Code::kUnsupported, "the parts must be f32, f16 or bf16");
}

}  // namespace

constexpr Kernel kVectorFourier = Kernel("vector_fourier")
                                      .Replaces(kFourier)
                                      .Attributes<FourierAttributes>(PREHEAT_FOURIER_FIELDS)
                                      .Inputs(1, 1)
                                      .Infer(InferFourier)
                                      .NeedsScratch(FourierScratch)
                                      .Run([](const Call& call) { return Transforming(call).Run(); })
                                      .KeepsDimOrder();

}  // namespace preheat
