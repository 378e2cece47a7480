# The world's earthquakes of magnitude 7 or more in a year, as a Poisson count whose rate switches.
# This is the fit of Zucchini and MacDonald, "Hidden Markov Models for Time Series", from public
# reruns of their code. Its log-likelihood on earthquakes.csv is -329.4603.
# The series has each year from 1900 to 2006. It is the US Geological Survey's, as used in that book
# and quoted by hmmlearn.
states: [quiet, usual, active]
transition: # one row for each state now; one column for each state next
  - [0.9546243, 0.0244426, 0.0209331]
  - [0.0497668, 0.8993673, 0.0508659]
  - [0, 0.196642, 0.803358]
lambdas: [13.14573, 19.72101, 29.71437] # the mean count in each state
