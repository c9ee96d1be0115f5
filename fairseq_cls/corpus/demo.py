"""A seeded generator of synthetic Chinese and English news briefs. None of them is real news."""

import json
import math
import random
import re
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from fairseq_cls.files.lines import join_lines
from fairseq_cls.files.outputs import OutputFolder
from fairseq_cls.files.storage import write_text
from fairseq_cls.text.columns import doc_in, summary_in

_SIZES = {"train": 3000, "valid": 100, "test": 100}
_BRIEFS_IN_PARALLEL = 2000


class _Text(NamedTuple):
    zh: str
    en: str


class _Story(NamedTuple):
    headline: _Text
    leads: tuple[_Text, _Text]


def _words(listing: str) -> list[_Text]:
    return [_Text(*pair.strip().split("=")) for pair in listing.split(",")]


_CITIES = _words(
    "北京=Beijing, 上海=Shanghai, 广州=Guangzhou, 成都=Chengdu, 武汉=Wuhan, 青岛=Qingdao,"
    "昆明=Kunming, 伦敦=London, 巴黎=Paris, 柏林=Berlin, 罗马=Rome, 开罗=Cairo, 悉尼=Sydney,"
    "东京=Tokyo, 首尔=Seoul, 曼谷=Bangkok, 利马=Lima, 多伦多=Toronto, 内罗毕=Nairobi"
)
_SLOTS = {
    "day": _words("周一=Monday, 周二=Tuesday, 周三=Wednesday, 周四=Thursday, 周五=Friday"),
    "month": _words("三月=March, 五月=May, 七月=July, 九月=September, 十一月=November"),
    "number": [_Text(str(n), str(n)) for n in (3, 5, 8, 12, 15, 20, 25, 40)],
    "place": _words(
        "大桥=bridge, 机场=airport, 医院=hospital, 图书馆=library, 博物馆=museum, 体育场=stadium,"
        "港口=port, 隧道=tunnel, 剧院=theatre, 公园=park"
    ),
    "weather": _words("暴雨=heavy rain, 大雪=snow, 大雾=fog, 强风=high wind, 洪水=flooding"),
    "goods": _words(
        "大米=rice, 咖啡=coffee, 茶叶=tea, 汽油=petrol, 牛奶=milk, 钢材=steel, 小麦=wheat"
    ),
    "workers": _words("教师=teachers, 护士=nurses, 司机=drivers, 飞行员=pilots, 工程师=engineers"),
    "sport": _words("足球=football, 篮球=basketball, 排球=volleyball, 网球=tennis"),
    "art": _words("电影=film, 音乐=music, 美食=food, 舞蹈=dance, 诗歌=poetry"),
}

# fmt: off
_STORIES = (
    _Story(_Text("{city}新{place}开放", "{city} opens new {place}"), (
        _Text("经过多年建设，{city}的新{place}于{day}正式向公众开放。",
              "After years of work, the new {place} in {city} opened to the public on {day}."),
        _Text("{city}市长{day}为一座新{place}剪彩。",
              "The mayor of {city} cut the ribbon at a new {place} on {day}."))),
    _Story(_Text("{weather}致{city}{place}关闭", "{city} {place} closed by {weather}"), (
        _Text("受{weather}影响，{city}的{place}{day}被迫关闭。",
              "The {place} in {city} was forced to close on {day} because of {weather}."),
        _Text("{city}{day}遭遇{weather}，当地{place}暂停使用。",
              "{city} was hit by {weather} on {day}, and its {place} is out of use."))),
    _Story(_Text("{city}{goods}价格上涨{number}%", "Price of {goods} up {number}% in {city}"), (
        _Text("{day}公布的数据显示，{city}的{goods}价格比去年上涨了{number}%。",
              "Figures out on {day} show that {goods} costs {number}% more in {city} this year."),
        _Text("由于供应紧张，{goods}在{city}涨价{number}%。",
              "Short supplies have made {goods} {number}% dearer in {city}."))),
    _Story(_Text("{city}{goods}出口下降", "{city} {goods} exports fall"), (
        _Text("海关{day}表示，{city}的{goods}出口减少了{number}%。",
              "Customs said on {day} that {city} had exported {number}% less {goods}."),
        _Text("海外需求疲软，{city}运往国外的{goods}持续减少。",
              "With demand weak abroad, {city} keeps shipping less {goods}."))),
    _Story(_Text("{city}{workers}因薪资罢工", "{city} {workers} strike over pay"), (
        _Text("{city}的{workers}{day}停止工作，要求加薪{number}%。",
              "In {city}, {workers} stopped work on {day} to demand {number}% more pay."),
        _Text("薪资谈判破裂后，{workers}在{city}开始罢工。",
              "After pay talks failed, {workers} went on strike in {city}."))),
    _Story(_Text("{city}将招聘更多{workers}", "{city} to hire more {workers}"), (
        _Text("{city}计划在{month}前招聘更多{workers}，以缓解人手短缺。",
              "{city} plans to take on more {workers} by {month} to ease a shortage."),
        _Text("由于{workers}不足，{city}{day}宣布扩大招聘。",
              "Short of {workers}, {city} announced a hiring drive on {day}."))),
    _Story(_Text("{city}夺得{sport}冠军", "{city} wins {sport} title"), (
        _Text("{city}队在{day}的{sport}决赛中获胜，首次夺冠。",
              "{city} won the {sport} final on {day} to become champions for the first time."),
        _Text("今年的{sport}联赛落幕，奖杯归{city}所有。",
              "This year's {sport} league has ended, and the trophy goes to {city}."))),
    _Story(_Text("{city}{month}举办{art}节", "{city} to host {art} festival in {month}"), (
        _Text("主办方{day}宣布，国际{art}节将于{month}在{city}举行。",
              "Organisers said on {day} that a {art} festival will be held in {city} in {month}."),
        _Text("{art}爱好者将在{month}齐聚{city}，参加为期{number}天的节日活动。",
              "Lovers of {art} will gather in {city} in {month} for a {number}-day festival."))),
)
_OPENINGS = (
    _Text("", ""),
    _Text("据当地媒体报道：", "Local media report:"),
    _Text("本报讯：", "Our correspondent writes:"),
)
_REMARKS = (
    _Text("官员表示将尽快公布更多细节。", "Officials promised more details soon."),
    _Text("居民对此反应不一。", "Residents had mixed feelings."),
    _Text("{elsewhere}去年也出现过类似情况。", "The same happened in {elsewhere} last year."),
    _Text("{elsewhere}的专家说这并不意外。", "An expert from {elsewhere} was not surprised."),
    _Text("市议会下周将讨论此事。", "The council will discuss the matter next week."),
    _Text("这一消息在网上引起热议。", "The news was widely discussed online."),
    _Text("发言人拒绝进一步置评。", "A spokesperson declined to say more."),
)
# fmt: on


def demo_records(count: int, seed: int = 1) -> list[dict[str, str]]:
    """`count` briefs, no two with the same document."""
    generator = random.Random(seed)
    briefs: dict[str, dict[str, str]] = {}
    while len(briefs) < count:
        brief = _brief(generator)
        briefs.setdefault(brief["doc_zh"], {"id": f"synthetic-{len(briefs) + 1}", **brief})
    return list(briefs.values())


def demo_pairs(count: int, seed: int = 1) -> list[dict[str, str]]:
    """Parallel text: the headlines and the sentences of `count` briefs."""

    def sentences(brief: dict[str, str], lang: str) -> list[str]:
        return [brief[summary_in(lang)], *re.split(r"(?<=。)(?=.)|(?<=\.) ", brief[doc_in(lang)])]

    counts = Counter(
        pair
        for brief in demo_records(count, seed)
        for pair in zip(sentences(brief, "zh"), sentences(brief, "en"), strict=True)
    )
    # A few stock remarks would otherwise be half of the text.
    pairs = [pair for pair, times in counts.items() for _ in range(math.ceil(times / 5))]
    return [{"id": f"synthetic-{n}", "zh": zh, "en": en} for n, (zh, en) in enumerate(pairs, 1)]


def write_demo(folder: Path, seed: int = 1) -> None:
    """Write train, valid, test and parallel.jsonl."""
    records = iter(demo_records(sum(_SIZES.values()), seed))
    files = {split: list(islice(records, size)) for split, size in _SIZES.items()}
    files["parallel"] = demo_pairs(_BRIEFS_IN_PARALLEL, seed + 1)
    with OutputFolder(folder, "demo").writing() as draft:
        for name, rows in files.items():
            lines = (json.dumps(row, ensure_ascii=False) for row in rows)
            write_text(draft / f"{name}.jsonl", join_lines(lines))


def _brief(generator: random.Random) -> dict[str, str]:
    story = generator.choice(_STORIES)
    slots = {name: generator.choice(words) for name, words in _SLOTS.items()}
    slots["city"], slots["elsewhere"] = generator.sample(_CITIES, 2)
    remarks = generator.sample(_REMARKS, generator.randint(1, 3))
    sentences = [generator.choice(_OPENINGS), generator.choice(story.leads), *remarks]
    brief: dict[str, str] = {}
    for lang, space in (("zh", ""), ("en", " ")):
        words = {name: getattr(word, lang) for name, word in slots.items()}
        document = space.join(getattr(sentence, lang) for sentence in sentences)
        brief[doc_in(lang)] = document.format(**words).strip()
        brief[summary_in(lang)] = getattr(story.headline, lang).format(**words)
    return brief
