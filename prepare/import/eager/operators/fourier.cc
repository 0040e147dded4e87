// Fourier transforms, and spectrograms.
#include "prepare/import/eager/operators/definition.h"

namespace preheat::eager {
namespace {

constexpr Definition kDefinitions[] = {
    {"_fft_c2c(self, dim, normalization, forward)", Shared{"*.out", DTypeRule::kComplex}},
    {"_fft_r2c(self, dim, normalization, onesided)", Shared{"*.out", DTypeRule::kComplex}},
    {"_fft_c2r(self, dim, normalization, last_dim_size)", Shared{"*.out", DTypeRule::kReal}},
    // Gives the normalization mode: 0 for none, 1 to divide by the square root of the length, and 2 to divide by the
    // length.
    {"own::fft_scale(norm, forward)", "norm == 'ortho' ? 1 : (norm == 'forward') == forward ? 2 : 0"},
    // Converts to floats, and truncates or zero-pads axis `dim` to size n.
    {"own::fitted(self, dim, n)",
     "x = is_float(self) ? self : to(self, float32);"
     "otherwise(n, -1) == -1 ? x : movedim.int(constant_pad_nd(movedim.int(x, dim, -1), [0, n - size(x, dim)]), -1, "
     "dim)"},
    {"own::fitted_2d(self, dim, s)",
     "s == None ? fitted(self, 0, None) : len(s) != 2 ? refuse('sizes can be given only for two axes') :"
     "fitted(fitted(self, dim[0], s[0]), dim[1], s[1])"},
    {"fft_fft(self, n=None, dim=-1, norm=None)", "_fft_c2c(fitted(self, dim, n), [dim], fft_scale(norm, True), True)"},
    {"fft_ifft(self, n=None, dim=-1, norm=None)",
     "_fft_c2c(fitted(self, dim, n), [dim], fft_scale(norm, False), False)"},
    {"fft_rfft(self, n=None, dim=-1, norm=None)", "_fft_r2c(fitted(self, dim, n), [dim], fft_scale(norm, True), True)"},
    {"fft_irfft(self, n=None, dim=-1, norm=None)",
     "length = otherwise(n, -1) == -1 ? 2 * (size(self, dim) - 1) : n;"
     "_fft_c2r(fitted(self, dim, length // 2 + 1), [dim], fft_scale(norm, False), length)"},
    {"fft_fft2(self, s=None, dim=[-2,-1], norm=None)",
     "_fft_c2c(fitted_2d(self, dim, s), dim, fft_scale(norm, True), True)"},
    {"fft_ifft2(self, s=None, dim=[-2,-1], norm=None)",
     "_fft_c2c(fitted_2d(self, dim, s), dim, fft_scale(norm, False), False)"},
    {"fft_rfft2(self, s=None, dim=[-2,-1], norm=None)",
     "_fft_r2c(fitted_2d(self, dim, s), dim, fft_scale(norm, True), True)"},
    {"own::named_axes(dim)", "dim ? dim : refuse('the axes must be named')"},
    {"fft_fftn(self, s=None, dim=None, norm=None)", "fft_fft2(self, s, named_axes(dim), norm)"},
    {"fft_ifftn(self, s=None, dim=None, norm=None)", "fft_ifft2(self, s, named_axes(dim), norm)"},
    {"fft_rfftn(self, s=None, dim=None, norm=None)", "fft_rfft2(self, s, named_axes(dim), norm)"},
    {"fft_irfftn(self, s=None, dim=None, norm=None)", "fft_irfft2(self, s, named_axes(dim), norm)"},
    {"fft_irfft2(self, s=None, dim=[-2,-1], norm=None)",
     "len(dim) != 2 ? refuse('only two axes are supported') :"
     "fft_irfft(fft_ifft(self, s ? s[0] : None, dim[0], norm), s ? s[1] : None, dim[1], norm)"},

    // Centres the window in a frame of n samples.
    {"own::framed(window, length, n, dtype)",
     "w = window ? window : ones([otherwise(length, n)], dtype); before = (n - size(w, 0)) // 2;"
     "constant_pad_nd(w, [before, n - size(w, 0) - before])"},
    {"stft(self, n_fft, hop_length=None, win_length=None, window=None, normalized=False, onesided=None, "
     "return_complex=None, align_to_window=None)",
     "frames = unfold(self, -1, n_fft, otherwise(hop_length, n_fft // 4)) * framed(window, win_length, n_fft, "
     "dtype(self));"
     "complex = is_complex(frames);"
     "y = mT(otherwise(onesided, 1 - complex) ? _fft_r2c(frames, [-1], normalized, True) : _fft_c2c(frames, [-1], "
     "normalized, True));"
     "align_to_window ? refuse('align_to_window is not supported') : otherwise(return_complex, complex) ? y : "
     "view_as_real(y)"},
    {"stft.center(self, n_fft, hop_length=None, win_length=None, window=None, center=True, pad_mode='reflect', "
     "normalized=False, onesided=None, return_complex=None, align_to_window=None)",
     "stft(center ? pad(self, [n_fft // 2, n_fft // 2], pad_mode) : self, n_fft, hop_length, win_length, window,"
     "  normalized, onesided, return_complex, align_to_window)"},
    // Computes the overlap-add of frames[..., n, count], which begin `hop` samples apart.
    {"own::overlapped(frames, hop)",
     "length = size(frames, -2) + hop * (size(frames, -1) - 1); x = flatten(frames, -2);"
     "index_add(new_zeros(x, size(select(x, -1, 0)) + [length]), -1, flatten(taps(length, size(frames, -2), 1, hop)), "
     "x)"},
    {"istft(self, n_fft, hop_length=None, win_length=None, window=None, center=True, normalized=False, onesided=None, "
     "length=None, return_complex=False)",
     "hop = otherwise(hop_length, n_fft // 4);"
     "frames = fft_irfft(is_complex(self) ? self : view_as_complex(self), n_fft, -2, normalized ? 'ortho' : None);"
     "w = unsqueeze(framed(window, win_length, n_fft, dtype(frames)), 1);"
     "y = overlapped(frames * w, hop) / overlapped(expand(w * w, [n_fft, size(frames, -1)]), hop);"
     "edge = center ? n_fft // 2 : 0;"
     "return_complex ? refuse('a complex signal is not supported') :"
     "fitted(slice(y, -1, edge), -1, otherwise(length, size(y, -1) - 2 * edge))"},
};

}  // namespace

Definitions FourierDefinitions() { return kDefinitions; }

}  // namespace preheat::eager
