package mask

import "strings"

const (
	minCardDigits = 15
	// shownDigits is how many of a card's last digits stay, as on a receipt.
	shownDigits = 4
)

// cardLayouts are the ways in which card numbers are written. A space stands for a space or a hyphen.
var cardLayouts = [...]string{"0000000000000000", "000000000000000", "0000 0000 0000 0000", "0000 000000 00000"}

// cardNumber finds the next payment card's number: one that stands by itself, in a large network's range, with a right check digit.
func cardNumber(s string, at int) (start, end int) {
	for i := at; i+minCardDigits <= len(s); i++ {
		if s[i] < '2' || s[i] > '6' || continuesID(s[:i]) {
			continue
		}
		for _, layout := range &cardLayouts {
			if isCard(s[i:], layout) {
				return i, i + len(layout) - shownDigits
			}
		}
	}
	return len(s), len(s)
}

// continuesID reports whether digits that follow the text would be part of something else, as in an IBAN or ORD-4….
func continuesID(before string) bool {
	n := len(before)
	if n == 0 || !isAlphanumeric(before[n-1]) && strings.IndexByte(" -_./", before[n-1]) < 0 {
		return false
	}
	if before[n-1] != ' ' {
		return true
	}
	// An IBAN is written in groups of four, which hold digits or capitals.
	if n < 5 || n > 5 && isAlphanumeric(before[n-6]) {
		return false
	}
	group := before[n-5 : n-1]
	return isDigit(group[3]) && strings.TrimLeft(group, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789") == ""
}

func isCard(s, layout string) bool {
	if len(s) < len(layout) {
		return false
	}
	if rest := s[len(layout):]; rest != "" && (isAlphanumeric(rest[0]) || len(rest) > 1 && isNameByte(rest[0]) && isAlphanumeric(rest[1])) {
		return false
	}
	digits := make([]byte, 0, 16)
	for i := range len(layout) {
		switch {
		case layout[i] == '0' && isDigit(s[i]):
			digits = append(digits, s[i])
		case layout[i] == '0' || s[i] != ' ' && s[i] != '-':
			return false
		}
	}
	return inCardRange(digits) && passesLuhn(digits)
}

func inCardRange(digits []byte) bool {
	first := 0
	for _, c := range digits[:4] {
		first = first*10 + int(c-'0')
	}
	within := func(low, high int) bool { return low <= first && first <= high }
	if len(digits) == minCardDigits {
		return within(3400, 3499) || within(3700, 3799) // American Express.
	}
	return within(4000, 4999) || // Visa.
		within(5100, 5599) || within(2221, 2720) || // Mastercard.
		first == 6011 || within(6440, 6599) || // Discover.
		within(3528, 3589) || // JCB.
		within(6200, 6299) // UnionPay.
}

func passesLuhn(digits []byte) bool {
	sum := 0
	for i, c := range digits {
		n := int(c - '0')
		if (len(digits)-i)%2 == 0 {
			n = n*2/10 + n*2%10
		}
		sum += n
	}
	return sum%10 == 0
}
