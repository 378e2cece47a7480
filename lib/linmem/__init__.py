"""When can a linear recurrence stand in for a Bayesian filter, and what does it cost?

The names in `__all__` are the library. Arrays have time on the first axis and the batch on the
last, and matrices have one row per state.
"""

from linmem.assessment import assess
from linmem.backbone import backbone
from linmem.checks import MISSING
from linmem.environment import Environment
from linmem.errors import InputError, NotApplicableError, RunError
from linmem.filtering import Observed, filter_sequences
from linmem.hmm import HMM, sample
from linmem.memory.alf import ALF
from linmem.memory.base import Memory, run
from linmem.memory.bayes import BayesFilter
from linmem.memory.deep_alf import DeepALF
from linmem.memory.exact import ExactLinearFilter
from linmem.memory.linearized import LinearizedFilter
from linmem.memory.memoryless import MemorylessFilter
from linmem.memory.networks import LSTM, LinearRNN
from linmem.memory.readout import BeliefReadout, LinearReadout, MixtureReadout, Predictor
from linmem.memory.s5 import S5
from linmem.metrics import Estimate, evaluate
from linmem.readers.models import convert_model, read_environment, read_model
from linmem.readers.sequences import read_sequences
from linmem.reporting import report, report_data
from linmem.theory.bounds import error_bounds
from linmem.theory.delta import best_delta, xi
from linmem.theory.long_run import long_run_error
from linmem.train.agents import Agent, play
from linmem.train.linearization import fit_linearization
from linmem.train.next_token import TrainingConfig, train_predictor
from linmem.train.ppo import PPOConfig, train_agent
from linmem.train.yardsticks import Planner, random_return, visible_return
from linmem.weights import load, save
from linmem.worlds import casino, random_hmm, ringworld, two_state

__all__ = [
    "ALF",
    "HMM",
    "LSTM",
    "MISSING",
    "S5",
    "Agent",
    "BayesFilter",
    "BeliefReadout",
    "DeepALF",
    "Environment",
    "Estimate",
    "ExactLinearFilter",
    "InputError",
    "LinearRNN",
    "LinearReadout",
    "LinearizedFilter",
    "Memory",
    "MemorylessFilter",
    "MixtureReadout",
    "NotApplicableError",
    "Observed",
    "PPOConfig",
    "Planner",
    "Predictor",
    "RunError",
    "TrainingConfig",
    "assess",
    "backbone",
    "best_delta",
    "casino",
    "convert_model",
    "error_bounds",
    "evaluate",
    "filter_sequences",
    "fit_linearization",
    "load",
    "long_run_error",
    "play",
    "random_hmm",
    "random_return",
    "read_environment",
    "read_model",
    "read_sequences",
    "report",
    "report_data",
    "ringworld",
    "run",
    "sample",
    "save",
    "train_agent",
    "train_predictor",
    "two_state",
    "visible_return",
    "xi",
]
