// A mixed-radix Stockham transform. A length with a large prime factor becomes a circular convolution whose length is a
// power of two (Bluestein's method).
#include "kernels/portable/fourier.h"

#include <cmath>

#include "kernels/common/axis_spans.h"
#include "kernels/common/fourier_math.h"
#include "kernels/common/shape_rules.h"

namespace preheat {
namespace {

using fft::Complex;
using fft::IsSmooth;
using fft::PaddedLength;
using fft::Root;

// The forward transform of one length. Its tables take 3 * PaddedLength elements, and Apply needs 2 * PaddedLength.
class Transform {
 public:
  Transform(int64_t length, Complex* tables, Complex* work)
      : length_(length), size_(IsSmooth(length) ? length : PaddedLength(length)), roots_(tables) {
    for (int64_t k = 0; k < size_; ++k) roots_[k] = Root(k, size_);
    if (size_ == length_) return;
    chirp_ = tables + size_;
    filter_ = tables + 2 * size_;
    std::fill_n(work, size_, Complex{});
    for (int64_t k = 0, square = 0; k < length_; square = (square + 2 * k + 1) % (2 * length_), ++k) {
      chirp_[k] = Root(square, 2 * length_);
      work[k] = work[(size_ - k) % size_] = chirp_[k].Conjugate();
    }
    const Complex* spectrum = Stockham(work, work + size_);
    for (int64_t k = 0; k < size_; ++k) filter_[k] = spectrum[k] * Complex{1 / static_cast<double>(size_), 0};
  }

  // Transforms the points at the start of `work`, and returns where in `work` the result lies.
  Complex* Apply(Complex* work) const {
    if (size_ == length_) return Stockham(work, work + size_);
    for (int64_t k = 0; k < size_; ++k) work[k] = k < length_ ? work[k] * chirp_[k] : Complex{};
    const Complex* spectrum = Stockham(work, work + size_);
    for (int64_t k = 0; k < size_; ++k) work[k] = (spectrum[k] * filter_[k]).Conjugate();
    const Complex* convolved = Stockham(work, work + size_);
    for (int64_t k = 0; k < length_; ++k) work[k] = convolved[k].Conjugate() * chirp_[k];
    return work;
  }

 private:
  // Each pass splits `count` interleaved transforms into `radix` times as many shorter ones.
  Complex* Stockham(Complex* from, Complex* to) const {
    for (int64_t count = 1, radix = 2; count < size_; count *= radix) {
      while (size_ / count % radix != 0) ++radix;
      const int64_t part = size_ / radix;
      for (int64_t start = 0; start < part; start += count) {
        for (int64_t i = 0; i < count; ++i)
          Butterfly(from + start + i, part, to + start * radix + i, count, radix, start);
      }
      std::swap(from, to);
    }
    return from;
  }

  void Butterfly(const Complex* in, int64_t in_step, Complex* out, int64_t out_step, int64_t radix,
                 int64_t turn) const {
    if (radix == 2) {
      out[0] = in[0] + in[in_step];
      out[out_step] = (in[0] - in[in_step]) * roots_[turn];
      return;
    }
    for (int64_t k = 0; k < radix; ++k) {
      Complex sum = in[0];
      for (int64_t j = 1, power = k; j < radix; ++j, power += power + k < radix ? k : k - radix) {
        sum = sum + in[j * in_step] * roots_[power * in_step];
      }
      out[k * out_step] = sum * roots_[k * turn];
    }
  }

  int64_t length_;
  int64_t size_;  // The length of the Stockham transforms, which Bluestein's method pads.
  Complex* roots_;
  Complex* chirp_ = nullptr;
  Complex* filter_ = nullptr;
};

int64_t LengthOf(const Call& call, const FourierAttributes& fourier) {
  return fourier.form == FourierForm::kFromHalf ? fourier.length : call.input(0).sizes[fourier.axis];
}

Status InferFourier(const Call& call, Results& results) {
  const auto fourier = call.attributes<FourierAttributes>();
  const Tensor& real = call.input(0);
  const Tensor& imaginary = call.input(1);
  if (!InRange(fourier.form, FourierForm::kFromHalf) || !InRange(fourier.scale, FourierScale::kLength)) {
    return Failure(Code::kUnsupported, "unknown form {} or scale {}", fourier.form, fourier.scale);
  }
  if (!IsFloat(real.dtype)) return Invalid("the parts must have a float dtype");
  PREHEAT_TRY(CheckAxis(fourier.axis, real.rank));
  if (imaginary.present() && (imaginary.dtype != real.dtype || imaginary.rank != real.rank ||
                              !(call.sizes_are_bounds || SameShape(imaginary.shape(), real.shape())))) {
    return Invalid("the two parts differ in dtype or shape");
  }
  const int64_t length =
      call.sizes_are_bounds ? std::max<int64_t>(LengthOf(call, fourier), 1) : LengthOf(call, fourier);
  if (length < 1 || !IsSize(length)) return Invalid("a transform cannot have {} points", length);
  const int64_t size = fourier.form == FourierForm::kToHalf ? length / 2 + 1 : length;
  results.Add(real.dtype, real.shape()).sizes[fourier.axis] = size;
  if (fourier.form != FourierForm::kFromHalf) results.Add(real.dtype, results[0].shape());
  return Ok();
}

Scratch FourierScratch(const Call& call) {
  const auto fourier = call.attributes<FourierAttributes>();
  const Tensor& longest = fourier.form == FourierForm::kFromHalf ? call.output() : call.input(0);
  const int64_t bytes = SaturatingMultiply(PaddedLength(longest.sizes[fourier.axis]), sizeof(Complex));
  return {SaturatingMultiply(bytes, 3), SaturatingMultiply(bytes, 2)};
}

void LoadPart(const AxisSpan& span, int64_t length, double factor, double Complex::*part, Complex* points) {
  InRuns(length, [&](int64_t start, int64_t count) {
    double values[kRunCapacity];
    span.Load(start, count, values);
    for (int64_t i = 0; i < count; ++i) points[start + i].*part = values[i] * factor;
  });
}

void StorePart(const Complex* points, double Complex::*part, double factor, int64_t length, const AxisSpan& span) {
  InRuns(length, [&](int64_t start, int64_t count) {
    double values[kRunCapacity];
    // Adding 0 turns -0 into 0, which decides the sign of a phase of pi.
    for (int64_t i = 0; i < count; ++i) values[i] = points[start + i].*part * factor + 0.0;
    span.Store(start, count, values);
  });
}

// An inverse transform is computed as a forward one, with its input and its result conjugated.
Status RunFourier(const Call& call) {
  const auto fourier = call.attributes<FourierAttributes>();
  const bool from_half = fourier.form == FourierForm::kFromHalf;
  const int64_t length = LengthOf(call, fourier);
  const int64_t given = from_half ? std::min(length / 2 + 1, call.input(0).sizes[fourier.axis]) : length;
  const int64_t wanted = call.output().sizes[fourier.axis];
  const double sign = fourier.inverse != 0 ? -1 : 1;
  const double scale = FourierFactor(fourier.scale, length);
  const Transform transform(length, reinterpret_cast<Complex*>(call.shared_scratch),
                            reinterpret_cast<Complex*>(call.worker_scratch));
  const auto transform_span = [&](const AxisSpan* spans, std::byte* scratch) {
    auto* work = reinterpret_cast<Complex*>(scratch);
    std::fill_n(work, length, Complex{});
    LoadPart(spans[0], given, 1, &Complex::real, work);
    if (call.input(1).present()) LoadPart(spans[1], given, sign, &Complex::imaginary, work);
    for (int64_t k = 1; from_half && k < length - k; ++k) work[length - k] = work[k].Conjugate();
    Complex* result = transform.Apply(work);
    if (!call.input(1).present()) {  // These two bins are real, and rounding must not give them a phase.
      result[0].imaginary = 0;
      if (length % 2 == 0) result[length / 2].imaginary = 0;
    }
    StorePart(result, &Complex::real, scale, wanted, spans[2]);
    if (!from_half) StorePart(result, &Complex::imaginary, sign * scale, wanted, spans[3]);
  };
  ForEachAxisSpan(call, fourier.axis,
                  {&call.input(0), &call.input(1), &call.output(0), from_half ? &kAbsent : &call.output(1)},
                  transform_span);
  return Ok();
}

}  // namespace

double FourierFactor(FourierScale scale, int64_t length) {
  const auto points = static_cast<double>(length);
  return scale == FourierScale::kOne ? 1 : scale == FourierScale::kLength ? 1 / points : 1 / std::sqrt(points);
}

constexpr Kernel kFourier = Kernel("fourier")
                                .Attributes<FourierAttributes>(PREHEAT_FOURIER_FIELDS)
                                .Inputs(1, 1)
                                .Infer(InferFourier)
                                .NeedsScratch(FourierScratch)
                                .Run(RunFourier);

}  // namespace preheat
