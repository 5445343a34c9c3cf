// What the norm of k independent standard Gaussians does: the constants that turn an order
// statistic or a trimmed sum into an estimate of the noise's standard deviation.
#pragma once

namespace gramian::robust {

// The probability that the norm is at most `radius`.
double probability_within(double radius, int k);
// Its inverse, for a probability below 1.
double radius_holding(double probability, int k);
// The variance of one of the k, given that their norm is at most `radius`.
double variance_within(double radius, int k);

}  // namespace gramian::robust
