from .first_event import FirstEvent as FirstEvent
from .in_hospital import DeathInHospital as DeathInHospital
from .in_hospital import LengthOfStay as LengthOfStay
from .readmission import Readmission as Readmission
