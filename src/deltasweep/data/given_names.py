"""Common given names, by which a column of full names is known under any heading. Most name nothing else."""

_NAMES = """
aaron abdul abdullah abigail adam adrian adriana agnieszka ahmad ahmed aisha akira alan albert alberto alejandra
alejandro alessandro alex alexander alexandra alexei alexis alfred ali alice alicia alison amanda amelia amir amit amy
ana andrea andreas andrew andrzej angela anil anita anja ann anna anne anthony antonio arjun arthur ashley barbara
beatriz ben benjamin bernard beth betty bob bradley brandon brenda brian brittany bruce bruno camille carl carla carlos
carmen carol caroline carolyn catherine charles charlotte cheryl chiara chloe chris christina christine christopher
cindy claire clara claudia colin craig cristina cynthia dan daniel daniela danielle dave david deborah debra deepak
denise dennis derek diana diane diego dmitri donald donna dorothy douglas dylan eduardo edward elena elizabeth ella
ellen emily emma eric erica erik erin ethan eva evelyn fatima felix fernando fiona frances francesca francesco francis
francisco frank fred frederick gabriel gabriela gary george gerald giovanni giulia giuseppe gloria graham gregory hannah
hans harold harry hassan heather helen helga henry hiroshi hugo ian ibrahim igor ingrid irene irina isaac isabel
isabella ivan jack jacob jacqueline jacques james jamie jan jane janet janice jason javier jean jeff jeffrey jennifer
jeremy jerry jesse jessica jim joan joanna joe johann johannes john jonas jonathan jorge jose josé joseph joshua joyce
joão juan judith judy julia julian julie justin jürgen karen karin karl katarzyna kate katherine kathleen kathryn katie
keith kelly kenji kenneth kevin kim kimberly klaus kyle larry lars laura lauren lawrence lea lena leo leon liam linda
lisa lori louis louise luca lucas lucia lucy luis luigi lukas luke mahmoud manuel marc marco margaret maria marie
marilyn mario mark marta martha martin mary maría matteo matthew megan mehmet mei melanie melissa mia michael michel
michelle miguel mike mohamed mohammad mohammed monica monika muhammad mustafa nancy natalia natalie natasha nathan neha
nicholas nicolas nicole nina noah olga oliver olivia omar oscar pablo pamela paolo patricia patrick paul paula pedro
peter petra philip philippe pierre piotr pooja priya rachel rafael rahul raj rajesh ralph ramesh raymond rebecca ricardo
richard rita robert roberto roger ronald rosa roy russell ruth ryan sabine sam samantha samuel sandra sanjay sara sarah
scott sean sebastian sergei sergio shannon sharon shirley silvia simon sofia sophia sophie stefan stephanie stephen
steve steven sunil susan susanne svetlana takashi tammy tatiana teresa terry theresa thomas tiffany tim timothy tina
todd tom tomasz tony tracy tyler ursula valerie vanessa veronica victor vijay vincent vladimir walter wayne wei wendy
william wolfgang yuki yusuf zachary zoe
"""
GIVEN_NAMES = frozenset(_NAMES.split())
