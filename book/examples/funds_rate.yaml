# The US federal funds rate, in percent, switches between a low and a high regime. This is the fit
# in Stata's manual for `mswitch`, whose log-likelihood on funds_rate.csv is -508.63592.
# The series has each quarter from 1954 to 2010. It is the Federal Reserve's, as given in Stata's
# data set `usmacro` and quoted by statsmodels.
states: [low, high]
transition: # one row for each state now; one column for each state next
  - [0.9820939, 0.0179061]
  - [0.0503587, 0.9496413]
means: [3.70877, 9.556793]
covars: [4.441817584, 4.441817584] # the square of the standard deviation, 2.107562
