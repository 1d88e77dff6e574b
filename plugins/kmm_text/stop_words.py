"""Function words. Negations and words of degree or change (no, without, more, geen, zonder, meer) are kept in texts."""

_ENGLISH = """
a an the this that these those such
i me my mine myself we us our ours you your yours he him his himself she her hers herself it its itself they them their
theirs themselves who whom whose which what
am is are was were be been being have has had having do does did doing will shall
of to in on at by for from with into onto upon about as through during
and or so then than also there here when where while how because if
s d ll m re ve
"""

_DUTCH = """
de het een deze die dit dat zulke
ik mij me mijn wij we ons onze jij je jouw u uw hij hem zij ze haar hun hen zich zelf wie wat welk welke
ben bent is zijn was waren geweest heb hebt heeft hebben had hadden word wordt worden werd werden zal zullen doet doen
van te ten ter in op aan bij voor uit met naar om over door tot als tijdens per
en of dus dan ook er hier daar waar wanneer toen hoe omdat want zo nu al
s t
"""

STOP_WORDS = {"english": frozenset(_ENGLISH.split()), "dutch": frozenset(_DUTCH.split())}
