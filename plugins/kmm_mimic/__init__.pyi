from .source import MimicIV as MimicIV
