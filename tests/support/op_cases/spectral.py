"""Fourier transforms and complex numbers."""

from support.op_cases.table import COMPLEX, row


@row("ComplexAbs Real Imag Angle Conj", COMPLEX)
def _(d):
    return d.case(d.tensor(d.shape()), elements=COMPLEX if d.op == "Conj" else ["f32"])


@row("Complex", ("f32",))
def _(d):
    shape = d.shape()
    return d.case(d.tensor(d.narrowed(shape)), d.tensor(d.narrowed(shape)), elements=COMPLEX)


def axes_of(op):
    return int(op[-2]) if op.endswith("D") else 1


@row("FFT IFFT FFT2D IFFT2D FFT3D IFFT3D", COMPLEX)
def _(d):
    return d.case(d.tensor([*d.shape(0, 2), *d.each(axes_of(d.op), 1, 9)]))


@row("IRFFT IRFFT2D IRFFT3D", COMPLEX)
def _(d):
    lengths = d.each(axes_of(d.op), 1, 9)
    sizes = [size + d.choice([0, 0, 2]) for size in (*lengths[:-1], lengths[-1] // 2 + 1)]
    return d.case(d.tensor([*d.shape(0, 2), *sizes]), d.ints(lengths, "i32"), elements=["f32"])


@row("RFFT RFFT2D RFFT3D", ("f32",))
def _(d):
    if d.values == "special":
        d.values = "ties"  # What an infinity becomes depends on the order of the additions.
    lengths = d.each(axes_of(d.op), 1, 9)
    signal = d.tensor([*d.shape(0, 2), *(size + d.choice([0, 0, 2]) for size in lengths)])
    return d.case(signal, d.ints(lengths, "i32"), elements=COMPLEX)
