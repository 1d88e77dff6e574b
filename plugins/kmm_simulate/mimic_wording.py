"""The sentences of discharge summaries and radiology reports, by topic."""

from kmm_simulate.phrases import Phrases

_PATIENT = "{the patient|patient|___}"

COMPLAINTS = {
    "Shortness of breath": Phrases(
        f"{_PATIENT} {{presented|came in}} with {{two|three|several}} days of {{cough|wheezing|shortness of breath}}",
        "breathing was {worse|more labored} {at night|on the stairs|when lying flat} and {eased|improved} with rest",
        "oxygen saturation {on arrival|in the emergency room} was ___ percent on {room air|two liters}",
    ),
    "Abdominal pain": Phrases(
        f"{_PATIENT} {{reported|described}} {{cramping|dull|sharp}} pain in the {{upper|lower}} abdomen after meals",
        "there had been {nausea|vomiting|loose stools} {for two days|since the weekend} but no {blood|fever}",
        "{an ultrasound|a scan} of the abdomen showed {gallstones|mild colitis|no obstruction} and no free fluid",
    ),
    "Chest pain": Phrases(
        f"{_PATIENT} {{felt|noticed}} {{pressure|tightness}} in the chest while {{walking|resting|driving}}",
        "the pain {spread|radiated} to the {left arm|jaw|back} and lasted {ten|twenty|thirty} minutes",
        "the {first|repeat} tracing showed {sinus rhythm|a normal rate} with no {new|acute} changes",
    ),
    "Dizziness": Phrases(
        f"{_PATIENT} {{became|felt}} {{dizzy|faint|unsteady}} {{on standing|in the morning}} and had to sit down",
        "there was no {seizure|weakness|slurred speech} and no {loss of vision|head injury} at any time",
        "{a scan|imaging} of the head showed no {bleeding|mass|acute stroke} and {mild|no} atrophy",
    ),
}

# The signal. `STABLE` uses its key words too, denied or about someone else.
UNSTABLE = Phrases(
    f"{_PATIENT} {{is homeless|was evicted|lost the apartment}} and sleeps {{in a shelter|in a car|on the street}}",
    f"{_PATIENT} {{drinks|admits to drinking}} {{vodka|whiskey|beer}} {{every day|until passing out|all night}}",
    f"{_PATIENT} {{cannot afford|has no money for|struggles to pay for}} {{food|rent|the bus}} {{or|and}} heating",
    "social work {met with them|was called} about {housing|poverty|addiction|unpaid debts} but help was "
    "{refused|declined}",
    "there is ongoing {use|abuse} of {heroin|cocaine|alcohol|street drugs} with {many|repeated} {relapses|arrests}",
    f"{_PATIENT} is {{estranged|cut off}} from {{family|friends|the children}} and has nobody to {{turn to|stay with}}",
    f"{_PATIENT} {{lost a job|has been unemployed|was released from jail}} and has no {{income|phone|insurance}}",
    "{pills|belongings|welfare checks} were {stolen|lost|sold} {at the shelter|on the street} {again|last month}",
    "{police|outreach workers|neighbors} {found|reported} them {drunk|hungry|confused} {outside|in the park}",
)
STABLE = Phrases(
    f"{_PATIENT} lives {{with a spouse|with a daughter|near family}} and {{manages|keeps track of}} all medications",
    f"{_PATIENT} {{denies|reports no}} use of {{heroin|cocaine|alcohol|street drugs|vodka or whiskey}} at any time",
    "social work {found|noted} no concerns about {housing|food|addiction|rent|insurance} {at present|this admission}",
    f"{_PATIENT} {{has never been homeless|is not unemployed|volunteers at a shelter}} and is independent",
    "{a follow up visit|an appointment} with the {primary care doctor|specialist} is {booked|arranged} for next week",
    "{medications|discharge instructions} were {reviewed|explained} and all questions were answered",
    "{blood tests|blood pressure|weight} should be {checked|repeated} at the {next|first} clinic visit",
    "physical therapy {recommended|suggested} {daily walks|a cane|home exercises} to {regain|maintain} strength",
    "the {dose|schedule} of {the statin|aspirin|the inhaler} {is unchanged|was adjusted} and was well tolerated",
    "{vaccinations|screening tests|allergies} were {reviewed|confirmed} and are up to date in the record",
    "{a visiting nurse|the pharmacist|the clinic} will {call|check in} {within two days|later this week}",
)
COURSE = Phrases(
    "vital signs {remained|were} {stable|within normal limits} {overnight|through the day|on the ward}",
    f"{_PATIENT} was {{given|started on}} {{intravenous fluids|oral antibiotics|pain medication}} with good effect",
    "{blood|urine} cultures {were sent and|taken on arrival} showed no growth after {two|three|five} days",
    "the {cardiology|surgical|renal|nutrition} team was consulted and {agreed with the plan|advised no changes}",
    "on examination the {abdomen was soft|heart was regular|skin was warm} and there was no {rash|tenderness}",
    "home {blood pressure|thyroid|diabetes} medications were {continued|held and then resumed} during the stay",
    "the diet was {advanced|resumed} {slowly|on the second day} and was tolerated without {nausea|difficulty}",
    "{electrolytes|blood counts|sugars} were {followed|monitored} {daily|closely} and treated as needed",
    "{heparin|compression boots|early walking} {served|was ordered} to prevent blood clots in the legs",
)
DYING = Phrases(
    f"{_PATIENT} {{died|expired|passed away}} {{peacefully|quietly|}} at ___ with {{family|a chaplain}} at the bedside",
    "after a {family meeting|long discussion} the goal became {comfort only|a peaceful death|end of life care}",
    "{resuscitation|the code} was {stopped|unsuccessful} after {cardiac arrest|loss of pulse} and death was declared",
    "{the family|next of kin} {declined|consented to} {an autopsy|organ donation} and condolences were offered",
    "the {death certificate|report of death} was {signed|completed} and the body was taken to the morgue",
    "{life support|the ventilator} was withdrawn and {last rites were given|the grieving family said goodbye}",
)
DEATH = Phrases("{expired|deceased|died in hospital|passed away|pronounced dead at ___}")
DISCHARGE = Phrases("{stable|improved|good|fair}, {alert and oriented|clear and coherent|walking with help}")

OPACITY = Phrases("{a new|a patchy|a dense} {opacity|consolidation} in the lower lobe {may be|suggests} pneumonia")
CLEAR = Phrases("the lungs are {clear|well expanded} and there is no {opacity|effusion|pneumothorax}")

# An addendum is written after the discharge, and may give the outcome away.
RETURNED = Phrases(f"addendum: {_PATIENT} {{was readmitted|returned to the hospital|is back on the ward}} on ___")
ADDENDUM = Phrases("addendum: {final cultures|pending results|the biopsy} {showed nothing new|needed no action}")
