import re

import pytest

from experience_loader.search.encoders.language import SAMPLE, is_english, language_of


def phrases(text):
    return [phrase.strip() for phrase in re.split(r"[|\n]", text.strip())]


ENGLISH = phrases("""
    refund | Give me a refund | Snooze alarm | cancel_reservation | ZFA04Y | order #W2378156
    my crad hasn't arrived | wheres my refnd pls | run pytest | kubectl rollout restart
    git push --force origin main | Fix the TypeError in src/app/main.py
    npm install fails with ENOENT | CANCEL MY FLIGHT
    Change Flight To Zürich
    Book a table at Café Größenwahn for José | I'm Yusuf Rossi, zip 19122
    Deploy my Kubernetes cluster | Is it cold? | set alarm 7am
    why is `foo.bar(baz)` undefined | 😀 | ? | I can’t log in | upgrade to business
    add baggage | top up failed | rebase onto master and squash | pip install numpy
    card declined | PIN blocked | dont want it | hi | mypy errors in utils
    exchange rate EUR USD
""")
FOREIGN = phrases("""
    Wie wird das Wetter morgen in Berlin? | Karte verloren | Wecker stellen
    Spiele Dark Side of the Moon von Pink Floyd | WO IST MEINE KARTE
    Mein Login funktioniert nicht | Brauche ich heute einen Regenschirm?
    Füge diesen Song zu meiner Playlist hinzu | Zeige alle Alarme | Wie warm ist es?
    was kostet das | Ist es kalt in New York? | Erinnerung löschen | Che tempo fa a Roma?
    Imposta una sveglia alle 7 | Ho perso la carta
    Aggiungi questo album alla playlist Rock Classics | Pioverà oggi?
    come posso fare un bonifico | Prenota un tavolo per due | Mostra i miei promemoria
    Fa caldo? | Hvordan bliver vejret i dag? | Sæt en alarm til kl. 6 | Vis mine alarmer
    Annuller alarm | Er det koldt i dag? | Jeg har mistet mit kort | Book et bord for to
    Mind mig om at ringe til mor | Spil musik | Hoe warm is het? | Zet een wekker om 7 uur
    Ik ben mijn pas kwijt | Wat is het weer in Amsterdam? | Annuleer alarm | Is het koud?
    Speel een nummer van Queen | Boek een restaurant | Bagaimana cuaca besok?
    Setel alarm jam 5 pagi | Kartu saya hilang | Batalkan alarm | Putar lagu dari Taylor Swift
    Apakah hari ini akan hujan? | transfer gagal | Tampilkan semua pengingat
    Yarın hava nasıl? | alarm kur | Kartımı kaybettim
    Tüm alarmları iptal et | Bana bir film bul | Saat 7 için alarm kur | J'ai perdu ma carte
    Annuler ma commande | Quel temps fait-il à Paris ? | Je veux un remboursement
    comment changer mon code | ¿Dónde está mi pedido? | no me llega la tarjeta
    Cancelar reserva | Quero cancelar o meu voo | Jag har tappat mitt kort
    Zgubiłem kartę | Korttini katosi | Tôi bị mất thẻ | Nawala ang card ko
    Nimepoteza kadi yangu | Kakvo je vreme danas | mera card kho gaya hai
    ما هو الطقس غدا؟ | Я потерял карту | Έχασα την κάρτα μου
    मेरा कार्ड खो गया | איבדתי את הכרטיס | บัตรหาย | 카드를 잃어버렸어요 | 退款 | 重启deployment
    用git push推送失败 | Play Musicで再生して | 播放 the dark side of the moon | 取消订单A1234
""")


def test_english_is_told_from_other_languages():
    assert [query for query in ENGLISH if not is_english(query)] == []
    assert [query for query in FOREIGN if is_english(query)] == []


def test_the_jargon_of_a_library_is_not_foreign():
    library = language_of(["Restart the kubelet after you change the containerd settings"])
    assert not is_english("kubelet containerd")
    assert is_english("kubelet containerd", library.jargon)
    assert not is_english("kubelet neu starten", library.jargon)


@pytest.mark.parametrize("foreign", ["Ich habe meine Karte {} verloren", "我的卡{}丢了"])
@pytest.mark.parametrize("size", [100, 10 * SAMPLE])
def test_a_library_is_english_if_nearly_all_of_it_is(foreign, size):
    english = [f"I lost my card {number}" for number in range(size)]
    others = [foreign.format(number) for number in range(size)]
    assert language_of(english + others[:1]).is_english
    assert not language_of(english + others[: size // 10]).is_english
    assert not language_of(others).is_english


def test_the_order_of_the_texts_does_not_matter():
    texts = [f"Restart the x{chr(97 + n % 26)}{chr(97 + n // 26 % 26)}d now {n}" for n in range(4 * SAMPLE)]
    assert language_of(texts).jargon
    assert language_of(texts) == language_of(texts[::-1])
