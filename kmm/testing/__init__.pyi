from .extractors import check_extractor as check_extractor
from .layers import check_encoder as check_encoder
from .layers import check_fusion as check_fusion
from .learners import check_learner as check_learner
from .outcomes import check_outcome as check_outcome
from .preparers import check_preparer as check_preparer
from .sources import check_source as check_source
from .tasks import check_task as check_task
