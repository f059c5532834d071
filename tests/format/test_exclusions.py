import pytest

from experience_loader.format.experience import parse_experience

CHECK = "`when: x.a`"


def parse(situation):
    return parse_experience("e", f"## Situation\n{situation}\n\n## Approach\n- Do it.\n".encode())


def roles(situation):
    return [(clause.role, clause.check) for clause in parse(situation).clauses]


EXCLUDING = [
    # A label with bullets under it
    "- Wants KEEP.\n- Does not apply to:\n  - DROP {}",
    "- Wants KEEP.\n- Does not apply to\n  - DROP {}",
    "- Wants KEEP.\n- **Does NOT apply when**:\n    * DROP {}",
    "- Wants KEEP.\n- Does not apply to:\n- DROP {}",
    "- Wants KEEP.\nDoes not apply to:\n- DROP {}",
    "- Wants KEEP.\n\n**Not applicable**\n\n1. DROP {}",
    "- Wants KEEP.\n\n### Exclusions\n- DROP {}",
    "- Wants KEEP.\n\n### When not to use\n- DROP {}",
    "- Wants KEEP.\n\n## Does not apply to\n- DROP {}",
    "- Wants KEEP.\n- This experience does not apply in the following cases:\n  - DROP {}",
    "- Wants KEEP.\n- Exceptions:\n\t- DROP\n\t\t- {}",
    "- Wants KEEP.\n- Out of scope:\n  - DROP {}",
    "- 用户KEEP。\n- 不适用于：\n  - DROP {}",
    "- 用户KEEP。\n- 不適用于:\n  - DROP {}",
    "- 用户KEEP。\n- 不適用於：\n\u3000- DROP {}",
    "- 用户KEEP。\n- 以下情况不适用：\n  - DROP {}",
    "- 用户KEEP。\n\n### 不适用场景\n- DROP {}",
    "- 用户KEEP。\n- 排除：\n  - DROP {}",
    "・KEEPしたい。\n・対象外：\n\u3000・DROP {}",
    "- KEEPしたい。\n- 次の場合は適用されません：\n  - DROP {}",
    "- KEEPしたい。\n\n### 適用しない場合\n- DROP {}",
    "- KEEPしたい。\n- 適用除外\n  - DROP {}",
    "- KEEPしたい。\n\n【除外条件】\n- DROP {}",
    # A bullet of its own
    "- Wants KEEP.\n- Does not apply to DROP. {}",
    "- Wants KEEP.\n- Doesn’t apply if DROP {}",
    "- Wants KEEP.\n- Not for DROP {}",
    "- Wants KEEP.\n- Not applicable: DROP {}",
    "- Wants KEEP.\n- Do not use this when DROP {}",
    "- Wants KEEP.\n- Should not be used for DROP {}",
    "- Wants KEEP.\n- Excludes DROP {}",
    "- Wants KEEP.\n- DROP, flown or landed trips are excluded. {}",
    "- Wants KEEP.\n- {} does not apply to DROP",
    "- 用户KEEP。\n- 不适用于DROP。{}",
    "- 用户KEEP。\n- 本經驗不適用於DROP {}",
    "- 用户KEEP。\n- DROP除外。{}",
    "- KEEPしたい。\n- DROPには適用されない。{}",
    "- KEEPしたい。\n- DROPの場合は、対象外です。{}",
    "- KEEPしたい。\n- DROPには適用しません {}",
    "- Wants KEEP.\n- DROP bookings are not covered. {}",
    "- Wants KEEP.\n- DROP bookings that have begun are exempt {}",
    "- Wants KEEP.\n- N/A for DROP {}",
    "- Wants KEEP.\n- ❌ DROP {}",
    "- Wants KEEP.\n\n### Not covered\n- DROP {}",
    "- 用户KEEP。\n- 不适合DROP {}",
    "- 用户KEEP。\n- 请勿用于DROP {}",
    "- 用户KEEP，不包括DROP {}",
    "- KEEPしたい。\n- DROPは対象になりません {}",
    "- KEEPしたい。\n- DROPは含まない {}",
    "- KEEPしたい。\n- 非対象：\n  - DROP {}",
    "- KEEPしたい。\n- 対象外の場合：\n  - DROP {}",
    # Inline, or as a second sentence
    "- Wants KEEP. Does not apply to DROP. {}",
    "- Wants KEEP. It is not for DROP {}",
    "- Wants KEEP; does not apply to DROP {}",
    "- Wants KEEP, but not for DROP {}",
    "- Wants KEEP, except DROP {}",
    "- Wants KEEP unless DROP {}",
    "- Wants KEEP (not for DROP) {}",
    "- Wants KEEP (does not apply to DROP {}) today",
    "- Wants KEEP — not applicable to DROP {}",
    "- Wants KEEP.\n  Does not apply to\n  DROP {}",
    "- Wants KEEP. Does not apply to DROP, e.g. these. They cannot be changed. {}",
    "- Wants KEEP.\n- Tools: `a_tool`. Does not apply to DROP {}",
    "- 用户KEEP。不适用于DROP。{}",
    "- 用户KEEP，不适用于DROP {}",
    "- 用戶KEEP，但不適用於DROP {}",
    "- 用户KEEP（DROP除外）{}",
    "- KEEPしたい。DROPには適用されません。{}",
    "- KEEPしたい。ただし、DROPは対象外。{}",
    "- KEEPしたい（DROPを除く）{}",
    "- Will KEEP.\n- Gilt nicht für DROP. {}",
    "- Will KEEP.\n- Gilt nicht für:\n  - DROP {}",
    "- Will KEEP.\n- Ausnahmen:\n  - DROP {}",
    "- Veut KEEP. Ne s’applique pas aux DROP. {}",
    "- Quiere KEEP.\n- No se aplica a DROP {}",
    "- Quer KEEP.\n- Não se aplica a DROP {}",
    "- Vuole KEEP.\n- Non si applica a DROP {}",
    "- Wil KEEP.\n- Geldt niet voor DROP {}",
    "- Хочет KEEP.\n- Не применяется к DROP {}",
    "- KEEP 요청.\n- DROP에는 적용되지 않습니다. {}",
]


@pytest.mark.parametrize("situation", EXCLUDING)
def test_a_check_in_an_exclusion_excludes(situation):
    assert [role for role, check in roles(situation.format(CHECK)) if check] == ["exclusion"]
    assert ("exclusion", None) not in roles(situation.format(CHECK))


@pytest.mark.parametrize("situation", EXCLUDING)
def test_an_exclusion_is_shown_but_not_indexed(situation):
    experience = parse(situation.format(""))
    assert "KEEP" in experience.search_text
    assert "DROP" not in experience.search_text
    assert "DROP" in experience.situation
    assert ["DROP" in clause.text for clause in experience.clauses if clause.role == "exclusion"] == [True]


@pytest.mark.parametrize(
    "line",
    [
        "The user does not want a refund",
        "Der Kunde fragt, warum der Rabatt nicht gilt",
        "El cliente dice que el descuento no se aplica a su pedido",
        "The user asks why the discount does not apply to the order",
        "The build fails with an exception in the parser",
        "The user has not used the voucher",
        "The ticket was not used for the outbound flight",
        "The user's card is not valid for this purchase",
        "The user wants to exclude a folder from the build",
        "The command is `git clean --except x`",
        "Applies to economy",
        "The group asks whether breakfast is excluded",
        "The user has a coupon that does not apply to the cart",
        "团体客人的房价不包括早餐",
        "団体客が割引対象外の理由を尋ねている",
        "用户需要排除故障",
        "适用于经济舱",
        "用户问为什么优惠券不适用于这个订单",
        "エコノミーに適用する",
        "ビルドで例外が発生する",
    ],
)
def test_ordinary_negations_are_requirements(line):
    assert roles(f"- {line} {CHECK}") == [("requirement", "x.a")]


def test_a_check_clears_only_its_own_exclusion():
    assert roles("- Not for groups `when: x.a`; not for tours.") == [
        ("exclusion", "x.a"),
        ("exclusion", None),
    ]


def test_a_check_belongs_to_the_sentence_before_it():
    situation = "- The order is open. `when: x.a` Does not apply to gifts. `when: x.b` Not for staff."
    assert roles(situation) == [("requirement", "x.a"), ("exclusion", "x.b"), ("exclusion", None)]


@pytest.mark.parametrize(
    "situation",
    [
        "- Does not apply to:\n  - gifts `when: x.b`\n- The order is open `when: x.a`",
        "Does not apply to:\n- gifts `when: x.b`\n\nApplies to:\n- open orders `when: x.a`",
        "Does not apply to:\n- gifts `when: x.b`\n\nThe order is open. `when: x.a`",
        "1. Does not apply to:\n  - gifts `when: x.b`\n2. The order is open `when: x.a`",
        "### Exclusions\n- gifts `when: x.b`\n### Requirements\n- open orders `when: x.a`",
    ],
)
def test_exclusions_end_where_their_list_does(situation):
    assert roles(situation) == [("exclusion", "x.b"), ("requirement", "x.a")]


@pytest.mark.parametrize(
    "line", ["Does not apply to: none", "Exclusions: N/A", "不适用于：无", "対象外：なし"]
)
def test_no_exclusion_is_not_an_exclusion(line):
    assert roles(f"- Wants it.\n- {line}") == [("requirement", None)]


def test_a_long_situation_keeps_every_exclusion_and_no_check():
    requirements = "".join(f"- Requirement number {n} is rather wordy. `when: x.a{n}`\n" for n in range(80))
    exclusions = "".join(f"  - excluded thing {n} `when: x.b`\n" for n in range(40))
    situation = parse(f"{requirements}- Does not apply to:\n{exclusions}- One more. Not for pets.").situation
    assert all(f"excluded thing {n}" in situation for n in range(40))
    assert situation.endswith("Not for pets.")
    assert "when:" not in situation
    assert situation.count("Requirement") < 10
