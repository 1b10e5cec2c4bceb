/* Kernels in which a team of threads combines a set of elements. No atomics are used, so the order
 * of sums depends only on the shapes. */

/* A thread's part in its team. One with no set has no members, but still meets the barriers. */
typedef struct {
  location set;
  int part, rank, spacing, member_count;
} teammate;

FUNCTION teammate join_team(const oar_sets *of, int parts) {
  const int teams = OAR_GROUP_THREADS / of->width;
  const int team = GROUP * teams + (of->interleaved ? THREAD % teams : THREAD / of->width);
  teammate self;
  self.set = locate(&of->sets, team % of->sets.count);
  self.part = team / of->sets.count;
  self.rank = of->interleaved ? THREAD / teams : THREAD % of->width;
  self.spacing = of->interleaved ? teams : 1;
  self.member_count = self.part < parts ? of->members.count : 0;
  return self;
}

/* Gives each thread its whole team's values, combined. */
FUNCTION float combine_team(const oar_sets *of, const teammate *self, LOCAL float *shared,
                            int operation, float value) {
  shared[THREAD] = value;
  BARRIER();
  for (int reach = of->width / 2; reach > 0; reach /= 2) {
    if (self->rank < reach)
      shared[THREAD] = combine(operation, shared[THREAD], shared[THREAD + reach * self->spacing]);
    BARRIER();
  }
  value = shared[THREAD - self->rank * self->spacing];
  BARRIER();
  return value;
}

#define EACH_MEMBER(i) for (int i = self.rank; i < self.member_count; i += p.of.width)
#define MEMBER(i, tensor) (self.set.in[tensor] + locate(&p.of.members, i).in[tensor])

/* out, x */
KERNEL(reduce, oar_reduce_params) {
  SHARED float shared[OAR_GROUP_THREADS];
  const teammate self = join_team(&p.of, p.parts);
  float total = p.identity;
  for (int i = self.part * p.of.width + self.rank; i < self.member_count; i += p.parts * p.of.width)
    total = combine(p.operation, total, BUFFER(float, 1)[MEMBER(i, 0)]);
  total = combine_team(&p.of, &self, shared, p.operation, total);
  if (self.rank == 0 && self.member_count > 0)
    BUFFER(float, 0)[self.part * p.of.sets.count + self.set.in[1]] = total / p.divisor;
}

/* out, x */
KERNEL(softmax, oar_softmax_params) {
  SHARED float shared[OAR_GROUP_THREADS];
  const teammate self = join_team(&p.of, 1);
  GLOBAL float *out = BUFFER(float, 0), *x = BUFFER(float, 1);
  float largest = LOWEST_FLOAT, sum = 0;
  EACH_MEMBER(i) largest = combine(OAR_MAP_MAXIMUM, largest, x[MEMBER(i, 0)]);
  largest = combine_team(&p.of, &self, shared, OAR_MAP_MAXIMUM, largest);
  EACH_MEMBER(i) sum += exp(bound(x[MEMBER(i, 0)] - largest, p.lowest, 0));
  sum = combine_team(&p.of, &self, shared, OAR_MAP_ADD, sum);
  EACH_MEMBER(i) {
    const int at = MEMBER(i, 0);
    const float shifted = bound(x[at] - largest, p.lowest, 0);
    out[at] = p.logarithm ? shifted - log(sum) : exp(shifted) / sum;
  }
}

/* Brings each set to mean 0 and variance 1: out, x, optional scale, optional bias */
KERNEL(standardize, oar_standardize_params) {
  SHARED float shared[OAR_GROUP_THREADS];
  const teammate self = join_team(&p.of, 1);
  GLOBAL float *out = BUFFER(float, 0), *x = BUFFER(float, 1);
  float mean = 0, variance = 0;
  EACH_MEMBER(i) mean += x[MEMBER(i, 0)];
  mean = combine_team(&p.of, &self, shared, OAR_MAP_ADD, mean) / p.of.members.count;
  EACH_MEMBER(i) {
    const float deviation = x[MEMBER(i, 0)] - mean;
    variance += deviation * deviation;
  }
  variance = combine_team(&p.of, &self, shared, OAR_MAP_ADD, variance) / p.of.members.count;
  const float factor = 1 / sqrt(variance + p.epsilon);
  EACH_MEMBER(i) {
    const int at = MEMBER(i, 0);
    const float y =
        scale_and_shift((x[at] - mean) * factor, BUFFER(float, 2), BUFFER(float, 3), MEMBER(i, 1));
    out[at] = activate(&p.epilogue, y);
  }
}
