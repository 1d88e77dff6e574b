from .source import Omop as Omop
