/* Element by element. The output may be an input of its shape. */

FUNCTION float operate(int operation, float a, float b) {
  switch (operation) {
    case OAR_MAP_SAME: return a;
    case OAR_MAP_SUBTRACT: return a - b;
    case OAR_MAP_DIVIDE: return a / b;
    case OAR_MAP_POWER: return pow(a, b);
    case OAR_MAP_PRELU: return a > 0 ? a : a * b;
    case OAR_MAP_ABS: return fabs(a);
    case OAR_MAP_SQUARE: return a * a;
    case OAR_MAP_SQRT: return sqrt(a);
    case OAR_MAP_RSQRT: return 1 / sqrt(a);
    case OAR_MAP_RECIPROCAL: return 1 / a;
    case OAR_MAP_EXP: return exp(a);
    case OAR_MAP_LOG: return log(a);
    case OAR_MAP_ERF: return erf(a);
    case OAR_MAP_FLOOR: return floor(a);
    case OAR_MAP_MISH: return a * tanh(a > b ? a : log1p(exp(a)));
    default: return combine(operation, a, b);
  }
}

/* out, a, optional b */
KERNEL(map, oar_map_params) {
  if (POSITION >= p.walk.count) return;
  const location at = locate(&p.walk, POSITION);
  const float a = BUFFER(float, 1)[at.in[1]], b = buffer2 ? BUFFER(float, 2)[at.in[2]] : p.number;
  BUFFER(float, 0)[at.in[0]] = activate(&p.epilogue, operate(p.operation, a, b));
}

FUNCTION float scale_and_shift(float x, GLOBAL float *scale, GLOBAL float *bias, int index) {
  return x * (scale ? scale[index] : 1) + (bias ? bias[index] : 0);
}

/* out, x, optional scale, optional bias, mean, variance */
KERNEL(batch_norm, oar_batch_norm_params) {
  if (POSITION >= p.walk.count) return;
  const location at = locate(&p.walk, POSITION);
  const int channel = at.in[1];
  const float x = (BUFFER(float, 1)[at.in[0]] - BUFFER(float, 4)[channel]) /
                  sqrt(BUFFER(float, 5)[channel] + p.epsilon);
  const float y = scale_and_shift(x, BUFFER(float, 2), BUFFER(float, 3), channel);
  BUFFER(float, 0)[at.in[0]] = activate(&p.epilogue, y);
}
