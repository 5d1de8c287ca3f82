"""Sentences that were written for these tests. Their labels are model-labelled."""

import numpy as np

SENTENCES = {
    "en": """The children were playing in the garden when it started to rain.
        She bought fresh bread and cheese at the market this morning.
        We should leave early because the roads will be crowded.
        My brother works as a teacher in a small village by the sea.
        Nobody knew where the old man had hidden his money.
        They have been waiting for the train for more than an hour.
        Would you like something to drink before we have dinner?
        The library closes at night and opens again on Monday.
        I think that this book is much better than the film.
        Her neighbours painted their house yellow last summer.
        The weather is getting colder and the days are shorter.
        He always walks to work with his dog through the park.""",
    "nl": """De kinderen speelden in de tuin toen het begon te regenen.
        Zij kocht vanochtend vers brood en kaas op de markt.
        We moeten vroeg vertrekken omdat het druk zal zijn op de weg.
        Mijn broer werkt als leraar in een klein dorp aan zee.
        Niemand wist waar de oude man zijn geld had verstopt.
        Ze wachten al meer dan een uur op de trein.
        Wil je iets drinken voordat we gaan eten?
        De bibliotheek sluit vanavond en gaat maandag weer open.
        Ik vind dat dit boek veel beter is dan de film.
        Haar buren hebben hun huis vorige zomer geel geschilderd.
        Het weer wordt kouder en de dagen zijn korter.
        Hij loopt altijd met zijn hond door het park naar zijn werk.""",
    "it": """I bambini giocavano in giardino quando ha cominciato a piovere.
        Stamattina ha comprato pane fresco e formaggio al mercato.
        Dobbiamo partire presto perché le strade saranno affollate.
        Mio fratello lavora come insegnante in un piccolo paese sul mare.
        Nessuno sapeva dove il vecchio avesse nascosto i suoi soldi.
        Aspettano il treno da più di un'ora.
        Vuoi qualcosa da bere prima della cena?
        La biblioteca chiude stasera e riapre lunedì.
        Penso che questo libro sia molto meglio del film.
        I suoi vicini hanno dipinto la casa di giallo l'estate scorsa.
        Il tempo diventa più freddo e le giornate sono più corte.
        Va sempre al lavoro a piedi con il suo cane attraverso il parco.""",
}
BY_LANGUAGE = {
    code: [line.strip() for line in text.split("\n")] for code, text in SENTENCES.items()
}
X = [line for lines in BY_LANGUAGE.values() for line in lines]
Y = np.repeat(list(BY_LANGUAGE), 12)

UNSEEN = {
    "en": "The teacher thinks that they should work in the morning.",
    "nl": "De leraar vindt dat ze in de ochtend moeten werken.",
    "it": "Il maestro pensa che devono lavorare la mattina.",
}
OTHERS = {
    "de": "Die Straße vor unserem Haus wird nächste Woche repariert.",
    "fr": "Nous avons passé l'été dans une petite maison près de la forêt.",
    "es": "Mañana vamos a visitar a mis abuelos en el pueblo.",
    "pl": "Jutro pojedziemy pociągiem do babci na wieś.",
    "tr": "Yarın sabah erkenden işe gitmek için yola çıkacağız.",
    "vi": "Ngày mai chúng tôi sẽ đi thăm ông bà ở quê.",
    "sw": "Kesho tutaenda sokoni kununua matunda na mboga.",
    "ru": "Завтра мы поедем в деревню, чтобы навестить бабушку.",
    "el": "Αύριο θα πάμε στο χωριό να δούμε τους φίλους μας.",
    "ar": "سنذهب غدا إلى السوق لشراء بعض الفواكه.",
    "hi": "कल हम फल खरीदने के लिए बाज़ार जाएंगे।",
    "th": "พรุ่งนี้เราจะไปตลาดเพื่อซื้อผลไม้",
    "ko": "내일 우리는 과일을 사러 시장에 갈 것입니다.",
    "ja": "明日は果物を買いに市場へ行きます。",
    "zh": "我们明天要去市场买一些水果。",
}
SERBIAN = "Деца су цело лето провела на реци, а време је било лепо."
CHINESE = [
    "新聞報導",
    "新闻报道",
    "電腦網路",
    "經濟發展",
    "學校圖書館",
    "我們明天要去市場買一些水果。",
]
YIDDISH = [
    "די קינדער האָבן זיך געשפּילט אין גאָרטן ווען עס האָט אָנגעהויבן רעגענען.",
    "זי האָט הײַנט אין דער פֿרי געקויפֿט פֿריש ברויט אויפֿן מאַרק.",
    "מײַן ברודער אַרבעט ווי אַ לערער אין אַ קליין שטעטל.",
    "קיינער האָט נישט געוווּסט וווּ דער אַלטער מאַן האָט באַהאַלטן זײַן געלט.",
    "דער לערער האָט געקויפֿט ברויט פֿאַר די קינדער אין שטעטל.",
]
