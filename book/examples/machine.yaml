description: A machine wears out and is repaired. Each hour its sensor is quiet, hums or rattles.
states: [sound, worn, failing]
symbols: [quiet, hum, rattle]
transition: # one row for each state now; one column for each state next
  - [0.96, 0.03, 0.01]
  - [0.04, 0.90, 0.06]
  - [0.15, 0.00, 0.85]
emission: # one row for each state; one column for each symbol
  - [0.70, 0.25, 0.05]
  - [0.30, 0.55, 0.15]
  - [0.10, 0.30, 0.60]
initial: [0.8, 0.15, 0.05]
