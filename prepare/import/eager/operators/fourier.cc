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
    // Converts to floats, and fits axis `dim` to size n if that is given.
    {"own::fitted(self, dim, n)",
     "x = is_float(self) ? self : to(self, float32); same_size(otherwise(n, -1), -1) ? x : fitted_axis(x, dim, n)"},
    {"own::fft_axes(self, s, dim)",
     "dim != None ? dim : part(upto(rank(self)), s ? rank(self) - len(s) : 0, rank(self))"},
    // Fits the first `count` of the axes to the sizes `s`.
    {"own::fft_input(self, s, axes, count)",
     "x = fitted(self, 0, None); loop(i, upto(s ? count : 0), x, fitted(x, axes[i], s[i]))"},
    {"own::complex_fft(self, s, dim, norm, forward)",
     "axes = fft_axes(self, s, dim);"
     "_fft_c2c(fft_input(self, s, axes, len(axes)), axes, fft_scale(norm, forward), forward)"},
    {"own::fft_of_reals(self, s, dim, norm, forward)",
     "axes = fft_axes(self, s, dim);"
     "_fft_r2c(fft_input(self, s, axes, len(axes)), axes, fft_scale(norm, forward), True)"},
    {"own::fft_to_reals(self, s, dim, norm, forward)",
     "axes = fft_axes(self, s, dim); n = s ? otherwise(s[-1], -1) : -1;"
     "n = same_size(n, -1) ? 2 * (size(self, axes[-1]) - 1) : n;"
     "_fft_c2r(fitted(fft_input(self, s, axes, len(axes) - 1), axes[-1], n // 2 + 1), axes, fft_scale(norm, forward),"
     "  n)"},

    {"fft_fftn(self, s=None, dim=None, norm=None)", "complex_fft(self, s, dim, norm, True)"},
    {"fft_fft2(self, s=None, dim=[-2,-1], norm=None)", "fft_fftn(self, s, dim, norm)"},
    {"fft_fft(self, n=None, dim=-1, norm=None)", "fft_fftn(self, [n], [dim], norm)"},
    {"fft_ifftn(self, s=None, dim=None, norm=None)", "complex_fft(self, s, dim, norm, False)"},
    {"fft_ifft2(self, s=None, dim=[-2,-1], norm=None)", "fft_ifftn(self, s, dim, norm)"},
    {"fft_ifft(self, n=None, dim=-1, norm=None)", "fft_ifftn(self, [n], [dim], norm)"},
    {"fft_rfftn(self, s=None, dim=None, norm=None)", "fft_of_reals(self, s, dim, norm, True)"},
    {"fft_rfft2(self, s=None, dim=[-2,-1], norm=None)", "fft_rfftn(self, s, dim, norm)"},
    {"fft_rfft(self, n=None, dim=-1, norm=None)", "fft_rfftn(self, [n], [dim], norm)"},
    {"fft_irfftn(self, s=None, dim=None, norm=None)", "fft_to_reals(self, s, dim, norm, False)"},
    {"fft_irfft2(self, s=None, dim=[-2,-1], norm=None)", "fft_irfftn(self, s, dim, norm)"},
    {"fft_irfft(self, n=None, dim=-1, norm=None)", "fft_irfftn(self, [n], [dim], norm)"},
    {"fft_hfftn(self, s=None, dim=None, norm=None)", "fft_to_reals(conj(self), s, dim, norm, True)"},
    {"fft_hfft2(self, s=None, dim=[-2,-1], norm=None)", "fft_hfftn(self, s, dim, norm)"},
    {"fft_hfft(self, n=None, dim=-1, norm=None)", "fft_hfftn(self, [n], [dim], norm)"},
    {"fft_ihfftn(self, s=None, dim=None, norm=None)", "conj(fft_of_reals(self, s, dim, norm, False))"},
    {"fft_ihfft2(self, s=None, dim=[-2,-1], norm=None)", "fft_ihfftn(self, s, dim, norm)"},
    {"fft_ihfft(self, n=None, dim=-1, norm=None)", "fft_ihfftn(self, [n], [dim], norm)"},

    {"fft_fftshift(self, dim=None)",
     "x = self; loop(d, fft_axes(self, None, dim), x, roll(x, [size(x, d) // 2], [d]))"},
    {"fft_ifftshift(self, dim=None)",
     "x = self; loop(d, fft_axes(self, None, dim), x, roll(x, [(size(x, d) + 1) // 2], [d]))"},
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

Definitions FourierDefinitions() { return Stored<kDefinitions>(); }

}  // namespace preheat::eager
