// Package judge decides, from outside smd, whether a service ran in two places at once.
package judge
