"""R's normal, exponential, gamma and Poisson draws, as kernels on the state of `exprkit.core.rng.uniform`.

The algorithms are those that R's help pages cite. Their constants are kept as short as R keeps them, since a rejection
test that falls the other way once puts the rest of the stream out of step.
"""

import math

import numpy as np

from exprkit.core.jit import inlined, kernel
from exprkit.core.rng.uniform import State, uniform

# Wichura (1988), algorithm AS 241: numerator and denominator for the centre, the tail and the far tail.
# Like all coefficients here, they run from the highest power down.
# fmt: off
_CENTRE = np.array([
    [2.5090809287301226727e3, 3.3430575583588128105e4, 6.7265770927008700853e4, 4.5921953931549871457e4,
     1.3731693765509461125e4, 1.9715909503065514427e3, 1.3314166789178437745e2, 3.3871328727963666080],
    [5.2264952788528545610e3, 2.8729085735721942674e4, 3.9307895800092710610e4, 2.1213794301586595867e4,
     5.3941960214247511077e3, 6.8718700749205790830e2, 4.2313330701600911252e1, 1.0],
])
_TAIL = np.array([
    [7.74545014278341407640e-4, 2.27238449892691845833e-2, 2.41780725177450611770e-1, 1.27045825245236838258,
     3.64784832476320460504, 5.76949722146069140550, 4.63033784615654529590, 1.42343711074968357734],
    [1.05075007164441684324e-9, 5.47593808499534494600e-4, 1.51986665636164571966e-2, 1.48103976427480074590e-1,
     6.89767334985100004550e-1, 1.67638483018380384940, 2.05319162663775882187, 1.0],
])
_FAR_TAIL = np.array([
    [2.01033439929228813265e-7, 2.71155556874348757815e-5, 1.24266094738807843860e-3, 2.65321895265761230930e-2,
     2.96560571828504891230e-1, 1.78482653991729133580, 5.46378491116411436990, 6.65790464350110377720],
    [2.04426310338993978564e-15, 1.42151175831644588870e-7, 1.84631831751005468180e-5, 7.86869131145613259100e-4,
     1.48753612908506148525e-2, 1.36929880922735805310e-1, 5.99832206555887937690e-1, 1.0],
])
# fmt: on

_LOG_2 = math.log(2)
_EXPONENTIAL_STEPS = np.minimum(np.cumsum([_LOG_2**k / math.factorial(k) for k in range(1, 17)]), 1.0)
_EXPONENTIAL_STEPS[-1] = 1.0

_GAMMA_Q = np.array([2.424e-4, 2.4511e-4, -7.388e-5, 0.00144121, 0.00801191, 0.02083148, 0.04166669])
_GAMMA_A = np.array([0.1233795, -0.1367177, 0.1423657, -0.1662921, 0.2000062, -0.250003, 0.3333333])
_POISSON_A = np.array([0.125006, -0.1384794, 0.1421878, -0.1661269, 0.2000118, -0.2500068, 0.3333333, -0.5])
_FACTORIALS = np.array([math.factorial(k) for k in range(10)], dtype=np.float64)
_NORMAL_PEAK = 1 / math.sqrt(2 * math.pi)


@inlined
def _polynomial(coefficients: np.ndarray, x: float) -> float:
    value = 0.0
    for i in range(coefficients.size):
        value = value * x + coefficients[i]
    return value


@kernel
def normal(state: State) -> float:
    """One draw of ``rnorm``: the quantile of a uniform that is made finer by a second one."""
    coarse = int(uniform(state) * 2**27)
    probability = (coarse + uniform(state)) / 2**27
    offset = probability - 0.5
    if abs(offset) <= 0.425:
        r = 0.180625 - offset * offset
        return offset * _polynomial(_CENTRE[0], r) / _polynomial(_CENTRE[1], r)
    r = math.sqrt(-math.log(probability if offset < 0 else 0.5 - probability + 0.5))
    ratio, r = (_TAIL, r - 1.6) if r <= 5 else (_FAR_TAIL, r - 5.0)
    return math.copysign(_polynomial(ratio[0], r) / _polynomial(ratio[1], r), offset)


@kernel
def exponential(state: State) -> float:
    """One draw of ``rexp``: algorithm SA of Ahrens and Dieter (1972)."""
    whole = 0.0
    u = 2 * uniform(state)
    while u <= 1:
        whole += _LOG_2
        u += u
    u -= 1
    if u <= _LOG_2:
        return whole + u
    smallest = uniform(state)
    step = 0
    while u > _EXPONENTIAL_STEPS[step]:
        smallest = min(smallest, uniform(state))
        step += 1
    return whole + smallest * _LOG_2


@inlined
def _small_gamma(state: State, shape: float) -> float:
    """Algorithm GS of Ahrens and Dieter (1974)."""
    bound = 1 + 0.36787944117144233 * shape
    while True:
        p = bound * uniform(state)
        x = -math.log((bound - p) / shape) if p >= 1 else math.exp(math.log(p) / shape)
        if exponential(state) >= ((1 - shape) * math.log(x) if p >= 1 else x):
            return x


@kernel
def _gamma_log_quotient(t: float, shape: float) -> float:
    """The log of the transformed gamma density over the normal one."""
    s2 = shape - 0.5
    s = math.sqrt(s2)
    at_zero = _polynomial(_GAMMA_Q, 1 / shape) * (1 / shape)
    v = t / (s + s)
    if abs(v) <= 0.25:
        return at_zero + 0.5 * t * t * _polynomial(_GAMMA_A, v) * v
    return at_zero - s * t + 0.25 * t * t + (s2 + s2) * math.log(1 + v)


@kernel
def gamma(state: State, shape: float) -> float:
    """One draw of ``rgamma`` with a positive shape: from 1 upwards, algorithm GD of Ahrens and Dieter (1982)."""
    if shape < 1:
        return _small_gamma(state, shape)
    s = math.sqrt(shape - 0.5)
    t = normal(state)
    root = s + 0.5 * t
    if t >= 0:
        return root * root
    u = uniform(state)
    if (5.656854 - 12 * s) * u <= t * t * t or (root > 0 and math.log(1 - u) <= _gamma_log_quotient(t, shape)):
        return root * root

    if shape <= 3.686:
        centre = 0.463 + s + 0.178 * (shape - 0.5)
        width = 1.235
        height = 0.195 / s - 0.079 + 0.16 * s
    elif shape <= 13.022:
        centre = 1.654 + 0.0076 * (shape - 0.5)
        width = 1.68 / s + 0.275
        height = 0.062 / s + 0.024
    else:
        centre, width, height = 1.77, 0.75, 0.1515 / s
    while True:
        e = exponential(state)
        u = 2 * uniform(state) - 1
        t = centre + math.copysign(width * e, u)
        if t >= -0.71874483771719:
            quotient = _gamma_log_quotient(t, shape)
            if quotient > 0 and height * abs(u) <= math.expm1(quotient) * math.exp(e - 0.5 * t * t):
                root = s + 0.5 * t
                return root * root


@inlined
def _small_poisson(state: State, mean: float) -> float:
    """Inversion, begun again if the count passes 35."""
    while True:
        u = uniform(state)
        term = total = math.exp(-mean)
        for count in range(36):
            if u <= total:
                return float(count)
            term *= mean / (count + 1)
            total += term


@kernel
def _poisson_and_normal(count: float, mean: float) -> tuple[float, float, float, float]:
    """The Poisson probability of a count, then its discrete normal one, each as an exponent and a factor."""
    gap = mean - count
    if count < 10:
        exponent = -mean
        factor = math.pow(mean, count) / _FACTORIALS[int(count)]
    else:
        stirling = 1 / 12 / count
        stirling -= 4.8 * stirling * stirling * stirling
        v = gap / count
        leading = count * v * v * _polynomial(_POISSON_A, v) if abs(v) <= 0.25 else count * math.log(1 + v) - gap
        exponent = leading - stirling
        factor = _NORMAL_PEAK / math.sqrt(count)
    s = math.sqrt(mean)
    b1 = 1 / 24 / mean
    b2 = 0.3 * b1 * b1
    c3 = 1 / 7 * b1 * b2
    c2 = b2 - 15 * c3
    c1 = b1 - 6 * b2 + 45 * c3
    c0 = 1 - b1 + 3 * b2 - 15 * c3
    z = (0.5 - gap) / s
    z *= z
    return exponent, factor, -0.5 * z, _NORMAL_PEAK / s * (((c3 * z + c2) * z + c1) * z + c0)


@kernel
def poisson(state: State, mean: float) -> float:
    """One draw of ``rpois``, as a float: from a mean of 10 upwards, algorithm PD of Ahrens and Dieter (1982)."""
    if mean <= 0:
        return 0.0
    if mean < 10:
        return _small_poisson(state, mean)
    s = math.sqrt(mean)
    count = np.floor(mean + s * normal(state))
    if count >= np.floor(mean - 1.1484):
        return count
    if count >= 0:
        gap = mean - count
        u = uniform(state)
        if 6 * mean * mean * u >= gap * gap * gap:
            return count
        exponent, factor, normal_exponent, normal_factor = _poisson_and_normal(count, mean)
        if normal_factor - u * normal_factor <= factor * math.exp(exponent - normal_exponent):
            return count
    while True:
        e = exponential(state)
        u = 2 * uniform(state) - 1
        t = 1.8 + math.copysign(e, u)
        if t > -0.6744:
            count = np.floor(mean + s * t)
            exponent, factor, normal_exponent, normal_factor = _poisson_and_normal(count, mean)
            excess = factor * math.exp(exponent + e) - normal_factor * math.exp(normal_exponent + e)
            if 0.1069 / mean * abs(u) <= excess:
                return count
