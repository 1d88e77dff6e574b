"""What names and labels hint at, in the languages that registries most often use. Content counts first."""

import re
import unicodedata
from functools import lru_cache

from kmm.files.header import header_key


@lru_cache(maxsize=1 << 16)
def words(name: str) -> str:
    """Return a name in lower case, with a space between its words and no accents on Latin letters.

    >>> words("DuréeSuivi_(jours)")
    'duree suivi jours'
    """
    bare = re.sub(r"(?<=[A-Za-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", name))
    return header_key(re.sub(r"(?<=[a-z])(?=[A-Z])|[-.,:;/()\[\]=]", " ", bare))


def has(name: str, pattern: str) -> bool:
    """Say whether a name holds the pattern as whole words. In Chinese, Japanese and Korean it may lie anywhere."""
    inside = r"[^\W\d\u3040-\u9fff\uac00-\ud7af]"
    return bool(re.search(rf"(?<!{inside})(?:{pattern})(?!{inside})", words(name)))


def is_only(name: str, pattern: str) -> bool:
    """Say whether the pattern is the whole name."""
    return bool(re.fullmatch(pattern, words(name)))


_ID = r"(id|uid|uuid|nr|nbr|no|num|number|nummer|numero|key|номер|编号|番号|号)"
PATIENT = (
    r"(id )?(patient|patienten|paciente|paziente|pacjent|subject|subj|member|person|participant|client|pat|pt|"
    rf"пациента?|患者|病人) ?({_ID}|code)?|mrn|bsn|pid|usubjid"
)
IDENTIFIER = rf"(.* )?({_ID}|row|mrn|bsn|ssn)|index|id .*|unnamed \d+|.*(编号|番号)"
CODED = (
    r"(.* )?(id|code|codigo|type|typ|tipo|class|category|group|groep|gruppe|grupo|groupe|cluster|cohort|mode|arm|"
    r"race|ethnicity|region|country|site|cent(er|re|rum|ro)|zentrum|hospital|facility|ward|код|тип|группа)|"
    r".*(类型|代码|分组)"
)
_SITE_WORD = rf"({_ID}|code|codigo|name|naam|nom|nombre)"
_OF_A_STUDY = r"(study|trial|source|recruiting|recruitment|enrolling|treating|treatment|clinical|medical)"
SITE = (
    rf"({_SITE_WORD} (de |del |du )?)?({_OF_A_STUDY} ?)?(hospital|clinic|facility|institution|cent(er|re|rum|ro)|"
    r"ziekenhuis|kliniek|(studien)?zentrum|klinik(um)?|krankenhaus|standort|hopital|etablissement|ospedale|szpital|"
    r"osrodek|sjukhus|sykehus|hastane|merkez|центр|больница|клиника|医院|中心|病院|施設|병원|기관)"
    rf"( ?{_SITE_WORD})?|(study|trial|source|recruiting|recruitment|enrolling) ?site( ?{_SITE_WORD})?"
)
MAYBE_SITE = rf"(site|region?|regiao|regione|cohorte?|kohorte|coorte|study|регион|地区)( ?{_SITE_WORD})?"
SHORTENED_SITE = rf"(reg[a-z]?|hosp|inst|ctr|cntr)( ?{_SITE_WORD})?"
MEASURED = (
    r"n|num|number|count|aantal|anzahl|nombre|numero|score|scale|points|age|days|years|time|prior|previous|nodes|"
    r"education|parity|nrs|vas|gcs|количество|число|балл\w*|次数|评分"
)

DAYS = r"days?|dagen|tagen?|jours?|dias?|giorni|dni|dagar|dage|gun|дн(и|ей|ях)|天数?|日数"
MONTHS = r"months?|mos|maanden|monaten?|mois|meses|mesi|miesiace|manader|мес\w*|月数?|개월"
YEARS = r"years|yrs|jaren|jahren?|annees|anos|anni|лет|年数"
TIME = (
    rf"{DAYS}|{MONTHS}|{YEARS}|weeks|weken|wochen|semanas|semaines|time|tijd|zeit|temps|tiempo|tempo|czas|tid|"
    r"duration|duur|dauer|duree|duracion|durata|время|срок|时间|時間|期間|기간"
)
FOLLOW_UP = (
    r"follow ?up\w*|fup?|futime|lenfol|tte|surv(ival)?(time)?|censor\w*|opvolg\w*|overleving\w*|(nach)?beobachtung\w*|"
    r"uberleben\w*|suivi|survie|seguim(i)?ento|supervivencia|sobrevida|sopravvivenza|obserwacji|наблюдени\w+|"
    r"выживаемост\w+|随访|生存|追跡|観察|추적"
)
BASELINE = (
    r"age|leeftijd|alter|edad|idade|eta|wiek|возраст|年龄|年齢|나이|life|birth|since|sinds|seit|depuis|desde|onset|"
    r"prior|prev\w*|before|baseline|history|hx|family|fam|father|mother|parent\w*|past|risk|score|predicted|既往"
)

DEATH = (
    r"deaths?|dth|dead|died|deceased|expired|mortality|overleden|overlijden|dood|sterfte|tod|tot|verstorben|"
    r"gestorben|deces|decedee?|mort[eoa]?|muert[eoa]|fallecid[oa]|exitus|obito|decedut[oa]|decesso|zgon|zmarl\w*|"
    r"умер\w*|смерть|死亡|사망"
)
_RETURN = (
    r"recur(red|rence)?|relapsed?|progress(ed|ion)|recidief|rezidiv|recidiv[ea]|рецидив|复发|再発|"
    r"readmi(tted|ssion)|heropname"
)
END_POINT = rf"{DEATH}|{_RETURN}|os|dss|pfs|pfi|dfs|dfi|rfs|efs"
READMISSION = r"\w*(readm|rehosp|heropname|wiederaufnahme|reingreso|再入院)\w*"
END_OF_STAY = (
    r"los|length of (\w+ )?stay|disposition|discharge (destination|status|location)|ligduur|opnameduur|"
    r"verweildauer|duree (de )?sejour|estancia|住院天数"
)

HAPPENED = (
    rf"{DEATH}|{_RETURN}|yes|true|ja|oui|si|sim|tak|evet|да|是|有|はい|あり|예|"
    r"pos|positi(ve?|ef|f|v[oa])|положительн\w+|阳性|陽性|event|present|case|malignant|abnormal"
)
DID_NOT_HAPPEN = (
    r"alive|living|surviv(ed|or)|censored|levend|in leven|lebend|lebt|vivante?|viv[oa]|zyje|жива?|выжил\w*|存活|生存|"
    r"생존|no|false|none|nee|nein|non|nao|nie|nej|hay\u0131r|нет|否|无|いいえ|なし|아니오|neg|negati(ve?|ef|f|v[oa])|"
    r"отрицательн\w+|阴性|陰性|absent|control|benign|normal"
)
CENSORED = (
    r"alive|living|censored|lost|ltfu|withdr[ae]wn?|emigrated|moved|(event|disease) free|end of (study|follow ?up)"
)
ENTRY = r"entry|enter(ed)?|t?start|t ?0|time ?0|truncation|enrol+ment|inclusion"
DIAGNOSIS = r"icd\w*|drg|diagnos\w+|dx"
# Words that hint at an order among classes.
GRADED = (
    r"mild|moderate|severe|minimal|minor|major|critical|low|medium|intermediate|high|poor|fair|good|excellent|better|"
    r"worse|improved|partial|complete|never|rarely|sometimes|often|always|small|large|short|long|early|late|urgent|"
    r"normal|borderline|suspect|stage|grade|level|class|(i{1,3}|i?v|vi{1,3})[abc]?|licht|matig|ernstig|leicht|mittel|"
    r"schwer|niedrig|hoch|legere?|moderee?|leve|moderad[oa]|grave|bajo|alto|легк\w+|средн\w+|тяжел\w+|轻|中度|重"
)
NEGATION = r"(no|not|non|without|geen|niet|keine?|nicht|pas de|sans|sin|sem|не|нет|без|无|未|非) ?"
UNKNOWN = (
    r"unknown|unk|invalid|indeterminate|inconclusive|equivocal|pending|missing|not (known|done|available)|onbekend|"
    r"unbekannt|ungultig|inconnu|desconocido|sconosciuto|неизвестно|未知|不明|不详"
)

PERSONAL = (
    r"(sur|last|first|full|given|family|middle|maiden|fore|patient|pt|doctor|physician) ?names?|[lf]name|initials|"
    r"(achter|voor)naam|(nach|vor|familien)name|prenom|nom de famille|apellidos?|cognome|sobrenome|nazwisko|imie|"
    r"efternamn|soyad\u0131?|фамилия|имя|отчество|фио|姓名|氏名|名前|성명|이름|الاسم|"
    r"address|adres|adresse|anschrift|direccion|domicilio|indirizzo|endereco|street|straat|strasse|адрес|地址|住址|住所|"
    r"주소|zip|zipcode|post ?code|postal code|plz|e ?mail|(tele)?phone|telefo\w+|телефон|电话|電話"
)
NAME_ALONE = r"name|naam|nom|nombre|nome|namn|navn|姓|名"
